package main

import "context"

func memoryAtRest(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	if err := sleep(ctx, size.settle); err != nil {
		return nil, err
	}
	resident, err := c.megabytes("VmRSS")
	return []float64{resident}, err
}

func peakMemory(_ context.Context, c *cluster, _ sizes) ([]float64, error) {
	peak, err := c.megabytes("VmHWM")
	return []float64{peak}, err
}

// idle keeps a topic, so that followers have something to fetch.
func idle(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	return c.withTopic(ctx, func(*topic) ([]float64, error) {
		if err := sleep(ctx, size.settle); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error { return sleep(ctx, size.idle) })
		return []float64{spent.percentOfCore()}, err
	})
}
