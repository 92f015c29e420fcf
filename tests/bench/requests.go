package main

import (
	"cmp"
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const connections = 32

// requests measures the cost of a request: each client sends one record, and waits.
func requests(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	each := size.requestsPerClient
	if len(c.nodes) > 1 {
		each /= 4
	}
	return c.requestsFrom(ctx, connections, each)
}

func manyProducers(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	return c.requestsFrom(ctx, size.producers, size.requestsPerProducer)
}

// inParallel returns the first failure, once all have ended.
func inParallel(count int, work func(int) error) error {
	var workers sync.WaitGroup
	failures := make([]error, count)
	for i := range count {
		workers.Go(func() { failures[i] = work(i) })
	}
	workers.Wait()
	return cmp.Or(failures...)
}

func (c *cluster) requestsFrom(ctx context.Context, connections, each int) ([]float64, error) {
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		clients := make([]*kgo.Client, connections)
		for i := range clients {
			client, err := t.client()
			if err != nil {
				return nil, err
			}
			defer client.Close()
			clients[i] = client
		}
		written := &ledger{}
		writeOnAll := func(records int) error {
			return inParallel(connections, func(i int) (err error) {
				for n := 0; n < records && err == nil; n++ {
					err = written.write(ctx, clients[i], int32(i%usualPartitions), kibValues.at(n*connections+i))
				}
				return err
			})
		}
		// Connecting and getting producer ids is not part of the figure.
		if err := writeOnAll(1); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error { return writeOnAll(each) })
		if err != nil {
			return nil, err
		}
		return spent.microsecondsPer(each * connections), t.verify(ctx, written)
	})
}
