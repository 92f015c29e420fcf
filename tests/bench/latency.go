package main

import (
	"cmp"
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const sendInterval = time.Millisecond

// latency times each record from when it was due, not from when it was sent, so that a stall
// counts against every record that it held up.
func latency(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	// The first record of each partition opens the connections, and is not timed.
	const untimed = usualPartitions
	load := dealt{kibValues, untimed + size.latencyRecords, usualPartitions}
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		producer, err := t.client()
		if err != nil {
			return nil, err
		}
		defer producer.Close()
		send := func(index int) {
			producer.Produce(ctx, load.record(index), func(_ *kgo.Record, err error) {
				if err != nil {
					fail(err)
				}
			})
		}
		consumer, err := t.reader(load)
		if err != nil {
			return nil, err
		}
		defer consumer.client.Close()
		for i := range untimed {
			send(i)
		}
		if err := consumer.read(ctx, untimed, nil); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}

		began := time.Now()
		due := func(index int) time.Time { return began.Add(time.Duration(index-untimed+1) * sendInterval) }
		milliseconds := make([]float64, 0, size.latencyRecords)
		spent, err := c.costOf(func() error {
			go func() {
				for i := untimed; i < load.records && ctx.Err() == nil; i++ {
					sleepUntil(due(i))
					send(i)
				}
			}()
			return consumer.read(ctx, int64(size.latencyRecords), func(record *kgo.Record) {
				index := int(record.Offset)*usualPartitions + int(record.Partition)
				milliseconds = append(milliseconds, time.Since(due(index)).Seconds()*1000)
			})
		})
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		slices.Sort(milliseconds)
		return []float64{
			spent.percentOfCore(), quantile(milliseconds, 0.5), quantile(milliseconds, 0.99), quantile(milliseconds, 0.999),
		}, producer.Flush(ctx)
	})
}

// sleepUntil goes to the kernel, since Go's timers may fire a whole millisecond late.
func sleepUntil(moment time.Time) {
	for left := time.Until(moment); left > 0; left = time.Until(moment) {
		span := syscall.NsecToTimespec(int64(left))
		syscall.Nanosleep(&span, nil)
	}
}
