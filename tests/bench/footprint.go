package main

import "context"

// memoryAfterStart weighs a new cluster like this one.
func memoryAfterStart(ctx context.Context, like *cluster, size sizes) ([]float64, error) {
	c, err := startCluster(ctx, like.broker, stage{nodes: len(like.nodes)}, like.folder)
	if err != nil {
		return nil, err
	}
	defer c.close()
	return memoryAtRest(ctx, c, size)
}

func memoryAtRest(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	resident, err := c.settled(ctx, size, "VmRSS")
	return []float64{resident}, err
}

func (c *cluster) settled(ctx context.Context, size sizes, memory string) (float64, error) {
	if err := sleep(ctx, size.settle); err != nil {
		return 0, err
	}
	return c.megabytes(memory)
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
