package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
)

const transactors = 8

// transactions has each client commit one record to each of two partitions, and wait.
func transactions(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		var clients [transactors]*kgo.Client
		for i := range clients {
			client, err := kgo.NewClient(append(t.options(), kgo.TransactionalID(fmt.Sprint(t.name, "-", i)))...)
			if err != nil {
				return nil, err
			}
			defer client.Close()
			clients[i] = client
		}
		written := &ledger{}
		commitOnAll := func(count int) error {
			return inParallel(transactors, func(i int) error {
				for n := range count {
					if err := clients[i].BeginTransaction(); err != nil {
						return err
					}
					for next := range 2 {
						partition, value := int32((i+next)%usualPartitions), kibValues.at(n*transactors+i)
						if err := written.write(ctx, clients[i], partition, value); err != nil {
							return err
						}
					}
					if err := clients[i].EndTransaction(ctx, kgo.TryCommit); err != nil {
						return err
					}
				}
				return nil
			})
		}
		// Finding coordinators and getting producer ids is not part of the figure.
		if err := commitOnAll(1); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error { return commitOnAll(size.transactionsPerClient) })
		if err != nil {
			return nil, err
		}
		return spent.microsecondsPer(transactors * size.transactionsPerClient), t.verifyCommitted(ctx, written)
	})
}

// verifyCommitted reads as a read_committed consumer, for which markers leave gaps between offsets.
func (t *topic) verifyCommitted(ctx context.Context, want *ledger) error {
	client, err := t.client(kgo.ConsumeTopics(t.name), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer client.Close()
	var left int64
	for partition := range int32(usualPartitions) {
		left += want.count(partition)
	}
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading, with %d records to go: %w", left, err)
		}
		for record := range fetches.RecordsAll() {
			if !bytes.Equal(record.Value, want.value(record.Partition, record.Offset)) {
				return fmt.Errorf("offset %d of partition %d is not what was written", record.Offset, record.Partition)
			}
			left--
		}
	}
	return nil
}
