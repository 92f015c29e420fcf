package main

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A victim says what else the signalled leader is.
type victim int

const (
	plainLeader victim = iota
	activeController
)

// writePause signals the leader of a partition under steady writes, and finds the longest time
// between two acknowledgements. It then brings the node back, and checks that nothing was lost.
func writePause(signal syscall.Signal, who victim) runFunc {
	return func(ctx context.Context, c *cluster, _ sizes) ([]float64, error) {
		if c.crowd != nil {
			if err := c.crowd.restoreLeaders(ctx); err != nil {
				return nil, err
			}
		}
		return c.withTopic(ctx, func(t *topic) ([]float64, error) {
			partition, err := t.partitionLedBy(ctx, who)
			if err != nil {
				return nil, err
			}
			leader := c.nodes[partition.Leader]
			// A frozen leader never answers, so the client must give up on it soon.
			client, err := t.client(kgo.ProduceRequestTimeout(500*time.Millisecond), kgo.RequestTimeoutOverhead(500*time.Millisecond))
			if err != nil {
				return nil, err
			}
			defer client.Close()

			w := &steadyWriter{client: client, partition: partition.Partition}
			if err := w.writeWhile(ctx, func() bool { return false }); err != nil {
				return nil, err
			}
			w.longestPause = 0
			if err := leader.signal(signal); err != nil {
				return nil, err
			}
			// Once the leader is frozen or gone, an acknowledgement can only come from its successor.
			if err := w.writeWhile(ctx, func() bool { return signal != syscall.SIGSTOP && leader.running() }); err != nil {
				return nil, err
			}
			if err := t.bringBack(ctx, leader); err != nil {
				return nil, err
			}
			return []float64{w.longestPause.Seconds()}, t.verify(ctx, &w.written)
		})
	}
}

type steadyWriter struct {
	client       *kgo.Client
	partition    int32
	written      ledger
	last         time.Time
	longestPause time.Duration
}

// writeWhile writes one record after another while the condition holds, and fifty more.
func (w *steadyWriter) writeWhile(ctx context.Context, condition func() bool) error {
	for after := 0; after < 50; {
		if !condition() {
			after++
		}
		if err := w.written.write(ctx, w.client, w.partition, kibValues.at(int(w.written.count(w.partition)))); err != nil {
			return err
		}
		now := time.Now()
		w.longestPause, w.last = max(w.longestPause, now.Sub(w.last)), now
		time.Sleep(2 * time.Millisecond)
	}
	return nil
}

// bringBack resumes or restarts a node, and waits until the cluster is whole again.
func (t *topic) bringBack(ctx context.Context, n *node) error {
	witness := t.cluster.nodes[(int(n.id)+1)%len(t.cluster.nodes)]
	err := t.waitForPartitions(ctx, witness, "the node has left every ISR", func(p partitionState) bool {
		return !slices.Contains(p.ISR, n.id)
	})
	if err != nil {
		return err
	}
	if n.running() {
		err = n.signal(syscall.SIGCONT)
	} else {
		err = n.start()
	}
	if err != nil {
		return err
	}
	if err := t.waitForFullISR(ctx, witness); err != nil {
		return err
	}
	return t.waitUntilServed(ctx)
}
