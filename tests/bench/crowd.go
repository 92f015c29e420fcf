package main

import (
	"context"
	"time"
)

// createCrowd makes thousands of partitions, and passes one record through each.
func createCrowd(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	began := time.Now()
	t, err := c.createTopic(ctx, size.crowdPartitions)
	if err != nil {
		return nil, err
	}
	// The client refuses a record for a partition that it has not heard of.
	for _, n := range c.nodes {
		if err := t.waitForFullISR(ctx, n); err != nil {
			return nil, err
		}
	}
	load := dealt{kibValues, t.partitions, t.partitions}
	if err := t.fill(ctx, load); err != nil {
		return nil, err
	}
	if err := t.verify(ctx, load); err != nil {
		return nil, err
	}
	c.crowd = t
	return []float64{time.Since(began).Seconds()}, nil
}

// crowded runs a workload beside the crowd, which it makes first if need be.
func crowded(run runFunc) runFunc {
	return func(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
		if c.crowd == nil {
			if _, err := createCrowd(ctx, c, size); err != nil {
				return nil, err
			}
		}
		return run(ctx, c, size)
	}
}
