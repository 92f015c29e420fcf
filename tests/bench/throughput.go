package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var uncompressed, lz4, zstd = kgo.NoCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()

func bulk(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	load := dealt{kibValues, size.bulkRecords, usualPartitions}
	if len(c.nodes) > 1 {
		load.records /= 2
	}
	gib := float64(load.records) / (1 << 20)
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		write, err := c.costOf(func() error { return t.fill(ctx, load, kgo.ProducerBatchMaxBytes(1_000_000)) })
		if err != nil {
			return nil, err
		}
		var read cost
		err = c.expectSendfile(ctx, gib*(1<<30), func() (err error) {
			read, err = c.costOf(func() error { return t.verify(ctx, load) })
			return err
		})
		return []float64{write.cpu.Seconds() / gib, write.wall.Seconds() / gib, read.cpu.Seconds() / gib}, err
	})
}

// expectSendfile fails if Klamm copies what read fetches in plaintext. It may copy a partition's short tail.
func (c *cluster) expectSendfile(ctx context.Context, bytes float64, read func() error) error {
	if c.broker.name != klamm || c.transport.client != nil {
		return read()
	}
	const metric = "klamm_sendfile_bytes_total"
	before, err := c.counter(ctx, metric)
	if err != nil {
		return err
	}
	if err := read(); err != nil {
		return err
	}
	after, err := c.counter(ctx, metric)
	if err == nil && after-before < 0.9*bytes {
		err = fmt.Errorf("only %.0f of %.0f bytes left by sendfile", after-before, bytes)
	}
	return err
}

func json(codec kgo.CompressionCodec) runFunc {
	return func(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
		load := dealt{jsonValues, size.jsonRecords, usualPartitions}
		return c.withTopic(ctx, func(t *topic) ([]float64, error) {
			write, err := c.costOf(func() error {
				return t.fill(ctx, load, kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(codec))
			})
			if err != nil {
				return nil, err
			}
			return []float64{write.cpu.Seconds() * 1e6 / float64(load.records)}, t.verify(ctx, load)
		})
	}
}

// fill writes as fast as the cluster takes records. It lingers, so that batches leave full
// however fast the broker answers.
func (t *topic) fill(ctx context.Context, load dealt, options ...kgo.Opt) error {
	client, err := t.client(append(options, kgo.ProducerLinger(100*time.Millisecond), kgo.MaxBufferedRecords(1<<15))...)
	if err != nil {
		return err
	}
	defer client.Close()
	outcome := kgo.AbortingFirstErrPromise(client)
	for i := 0; i < load.records && ctx.Err() == nil; i++ {
		client.Produce(ctx, load.record(i), outcome.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	return outcome.Err()
}
