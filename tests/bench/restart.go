package main

import (
	"context"
	"net"
	"slices"
	"syscall"
	"time"
)

// restartToFirstWrite times a lone node from the start of its process, after a clean stop.
func restartToFirstWrite(ctx context.Context, c *cluster, _ sizes) ([]float64, error) {
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		written := &ledger{}
		writeOne := func(value []byte) error {
			client, err := t.client()
			if err != nil {
				return err
			}
			defer client.Close()
			return written.write(ctx, client, 0, value)
		}
		if err := writeOne(kibValues.at(0)); err != nil {
			return nil, err
		}
		n := c.nodes[0]
		if err := n.stop(ctx, syscall.SIGTERM); err != nil {
			return nil, err
		}
		began := time.Now()
		if err := n.start(); err != nil {
			return nil, err
		}
		// A client that is refused backs off for longer than a start may take.
		err := waitUntil(ctx, "the node listens", func() error {
			if err := c.checkAlive(); err != nil {
				return hopeless{err}
			}
			connection, err := net.Dial("tcp", n.client.String())
			if err == nil {
				connection.Close()
			}
			return err
		})
		if err == nil {
			err = writeOne(kibValues.at(1))
		}
		if err != nil {
			return nil, err
		}
		return []float64{time.Since(began).Seconds()}, t.verify(ctx, written)
	})
}

// restartToFullISR times one node from the start of its process, after a clean stop.
func restartToFullISR(ctx context.Context, c *cluster, _ sizes) ([]float64, error) {
	witness, n := c.nodes[0], c.nodes[len(c.nodes)-1]
	if err := n.stop(ctx, syscall.SIGTERM); err != nil {
		return nil, err
	}
	err := c.crowd.waitForPartitions(ctx, witness, "the node has left every ISR", func(p partitionState) bool {
		return !slices.Contains(p.ISR, n.id)
	})
	if err != nil {
		return nil, err
	}
	began := time.Now()
	if err := n.start(); err != nil {
		return nil, err
	}
	if err := c.crowd.waitForFullISR(ctx, witness); err != nil {
		return nil, err
	}
	return []float64{time.Since(began).Seconds()}, c.crowd.verify(ctx, dealt{kibValues, c.crowd.partitions, c.crowd.partitions})
}
