package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// contents says what a topic must hold.
type contents interface {
	count(partition int32) int64
	value(partition int32, offset int64) []byte
}

// dealt is what a topic holds after records were dealt to its partitions in turn.
type dealt struct {
	values              values
	records, partitions int
}

func (d dealt) record(index int) *kgo.Record {
	return &kgo.Record{Partition: int32(index % d.partitions), Value: d.values.at(index)}
}

func (d dealt) count(partition int32) int64 {
	return int64((d.records - int(partition) + d.partitions - 1) / d.partitions)
}

func (d dealt) value(partition int32, offset int64) []byte {
	return d.values.at(int(offset)*d.partitions + int(partition))
}

// A ledger holds each acknowledged record at the offset that the broker named.
type ledger struct {
	lock       sync.Mutex
	partitions [usualPartitions]map[int64][]byte
}

// write sends one record and waits for its acknowledgement.
func (l *ledger) write(ctx context.Context, client *kgo.Client, partition int32, value []byte) error {
	record, err := client.ProduceSync(ctx, &kgo.Record{Partition: partition, Value: value}).First()
	if err != nil {
		return err
	}
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.partitions[partition] == nil {
		l.partitions[partition] = map[int64][]byte{}
	}
	if l.partitions[partition][record.Offset] != nil {
		return fmt.Errorf("offset %d of partition %d was acknowledged twice", record.Offset, partition)
	}
	l.partitions[partition][record.Offset] = value
	return nil
}

func (l *ledger) count(partition int32) int64 { return int64(len(l.partitions[partition])) }

func (l *ledger) value(partition int32, offset int64) []byte { return l.partitions[partition][offset] }

// A reader consumes a topic from its start, and checks every record's place and bytes.
type reader struct {
	client *kgo.Client
	want   contents
	next   []int64
}

func (t *topic) reader(want contents) (*reader, error) {
	client, err := t.client(kgo.ConsumeTopics(t.name))
	return &reader{client, want, make([]int64, t.partitions)}, err
}

// read takes at least so many more records, and shows each to seen, if that is given.
func (r *reader) read(ctx context.Context, records int64, seen func(*kgo.Record)) error {
	for records > 0 {
		fetches := r.client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading, with %d records to go: %w", records, err)
		}
		for record := range fetches.RecordsAll() {
			if want := r.next[record.Partition]; record.Offset != want {
				return fmt.Errorf("partition %d gave offset %d, not %d", record.Partition, record.Offset, want)
			}
			if !bytes.Equal(record.Value, r.want.value(record.Partition, record.Offset)) {
				return fmt.Errorf("offset %d of partition %d is not what was written", record.Offset, record.Partition)
			}
			r.next[record.Partition]++
			records--
			if seen != nil {
				seen(record)
			}
		}
	}
	return nil
}

// verify reads the whole topic, and fails unless it holds exactly what is wanted.
func (t *topic) verify(ctx context.Context, want contents) error {
	ends, err := t.endOffsets(ctx)
	if err != nil {
		return err
	}
	var records int64
	for partition, end := range ends {
		if count := want.count(int32(partition)); end != count {
			return fmt.Errorf("partition %d ends at %d, but %d records were acknowledged", partition, end, count)
		}
		records += end
	}
	if records == 0 {
		return errors.New("nothing was written")
	}
	r, err := t.reader(want)
	if err != nil {
		return err
	}
	defer r.client.Close()
	return r.read(ctx, records, nil)
}
