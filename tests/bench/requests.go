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
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		var clients [connections]*kgo.Client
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
			var writers sync.WaitGroup
			var failures [connections]error
			for i, client := range clients {
				writers.Go(func() {
					for n := 0; n < records && failures[i] == nil; n++ {
						failures[i] = written.write(ctx, client, int32(i%usualPartitions), kibValues.at(n*connections+i))
					}
				})
			}
			writers.Wait()
			return cmp.Or(failures[:]...)
		}
		// Connecting and getting producer ids is not part of the figure.
		if err := writeOnAll(1); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error { return writeOnAll(each) })
		if err != nil {
			return nil, err
		}
		sent := float64(each * connections)
		return []float64{spent.cpu.Seconds() * 1e6 / sent, spent.wall.Seconds() * 1e6 / sent}, t.verify(ctx, written)
	})
}
