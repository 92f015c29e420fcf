package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// coldRead runs the latency workload while another consumer reads a backlog from the disk, again and again.
func coldRead(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	load := dealt{kibValues, size.bulkRecords / 2, usualPartitions}
	gib := float64(load.records) / (1 << 20)
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		if err := t.fill(ctx, load, kgo.ProducerBatchMaxBytes(1_000_000)); err != nil {
			return nil, err
		}
		// The first eviction waits for the disk to take the backlog, which is no part of the figures.
		if err := t.evict(); err != nil {
			return nil, err
		}
		before, err := c.sum("io", "read_bytes:")
		if err != nil {
			return nil, err
		}
		var tail []float64
		tailed := make(chan error, 1)
		go func() {
			var err error
			tail, err = latency(ctx, c, size)
			tailed <- err
		}()
		var reading time.Duration
		var passes float64
		for err == nil && (passes == 0 || len(tailed) == 0) {
			began := time.Now()
			err = t.verify(ctx, load)
			reading, passes = reading+time.Since(began), passes+1
			err = errors.Join(err, t.evict())
		}
		if err := errors.Join(err, <-tailed); err != nil {
			return nil, err
		}
		after, err := c.sum("io", "read_bytes:")
		if wanted := passes * gib * (1 << 30); err == nil && after-before < 0.9*wanted {
			err = fmt.Errorf("only %.0f of %.0f bytes came from a disk; is --data in memory?", after-before, wanted)
		}
		return []float64{reading.Seconds() / passes / gib, tail[1], tail[2], tail[3]}, err
	})
}

// evict drops the topic's segments, and nothing else, from the page cache.
func (t *topic) evict() error {
	const dontNeed = 4 // POSIX_FADV_DONTNEED
	segments, err := filepath.Glob(filepath.Join(t.cluster.folder, "*", "data", t.name+"-*", "*.log"))
	if err != nil {
		return err
	}
	for _, path := range segments {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		err = file.Sync()
		if _, _, errno := syscall.Syscall6(syscall.SYS_FADVISE64, file.Fd(), 0, 0, dontNeed, 0, 0); errno != 0 {
			err = errno
		}
		if err := errors.Join(err, file.Close()); err != nil {
			return fmt.Errorf("evicting %s: %w", path, err)
		}
	}
	return nil
}
