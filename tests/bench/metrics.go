package main

import (
	"bytes"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const scrapeInterval = 15 * time.Second

// scrapingShare sets the CPU that scrapes take against what the light latency workload takes.
func scrapingShare(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	const rounds = 50
	busy, err := latency(ctx, c, size)
	if err != nil {
		return nil, err
	}
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		if err := t.commitOnEveryNode(ctx); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error {
			for range rounds {
				if _, _, err := t.scrapeEveryNode(ctx); err != nil {
					return err
				}
			}
			return nil
		})
		scraping := cost{spent.cpu / rounds, scrapeInterval}
		return []float64{100 * scraping.percentOfCore() / busy[0]}, err
	})
}

// countingShare is an estimate, since counting cannot be turned off. It makes the atomic adds of a write,
// three on its connection's counters and three on its topic's, on every core at once and without pause,
// which is more contention than a broker can have.
func countingShare(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	const writes = 1_000_000
	perRequest, err := requests(ctx, c, size)
	if err != nil {
		return nil, err
	}
	var ofTopic [3]atomic.Uint64
	var cores sync.WaitGroup
	began := time.Now()
	for range runtime.NumCPU() {
		cores.Go(func() {
			var ofConnection [3]atomic.Uint64
			for range writes {
				for i := range ofTopic {
					ofConnection[i].Add(1)
				}
				for i := range ofTopic {
					ofTopic[i].Add(1)
				}
			}
		})
	}
	cores.Wait()
	microseconds := time.Since(began).Seconds() * 1e6 / writes
	return []float64{100 * microseconds / perRequest[0]}, nil
}

// crowdedScrape has a record in every partition, and on every node a group with an offset in each.
func crowdedScrape(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	if c.crowd == nil {
		size.crowdPartitions = size.scrapedPartitions
		if _, err := createCrowd(ctx, c, size); err != nil {
			return nil, err
		}
		if err := c.crowd.commitOnEveryNode(ctx); err != nil {
			return nil, err
		}
		if err := sleep(ctx, size.settle); err != nil {
			return nil, err
		}
	}
	var slowest time.Duration
	var largest int
	spent, err := c.costOf(func() (err error) {
		slowest, largest, err = c.crowd.scrapeEveryNode(ctx)
		return err
	})
	perNode := cost{spent.cpu / time.Duration(len(c.nodes)), scrapeInterval}
	return []float64{slowest.Seconds() * 1000, float64(largest) / 1e6, perNode.percentOfCore()}, err
}

// scrapeEveryNode fails unless each page has the lag of every partition.
func (t *topic) scrapeEveryNode(ctx context.Context) (slowest time.Duration, largest int, err error) {
	for _, n := range t.cluster.nodes {
		began := time.Now()
		page, err := n.scrape(ctx)
		if err != nil {
			return 0, 0, err
		}
		slowest, largest = max(slowest, time.Since(began)), max(largest, len(page))
		if lags := bytes.Count(page, []byte("\nkafka_consumergroup_lag{")); lags != t.partitions {
			return 0, 0, fmt.Errorf("node %d reports %d lags of %d", n.id, lags, t.partitions)
		}
	}
	return slowest, largest, nil
}

// commitOnEveryNode gives each node one group to coordinate, with an offset in every partition.
func (t *topic) commitOnEveryNode(ctx context.Context) error {
	client, err := t.client()
	if err != nil {
		return err
	}
	defer client.Close()
	metadata, err := t.cluster.nodes[0].metadata(ctx, t.name)
	if err != nil {
		return err
	}
	var offsets []kmsg.OffsetCommitRequestTopicPartition
	for index := range int32(t.partitions) {
		offsets = append(offsets, kmsg.OffsetCommitRequestTopicPartition{Partition: index})
	}
	for number, served := 0, map[int32]bool{}; len(served) < len(t.cluster.nodes); number++ {
		group := fmt.Sprint("group", number)
		err := waitUntil(ctx, "a group has committed", func() error {
			found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKey: group}).RequestWith(ctx, client)
			if err == nil {
				err = kerr.ErrorForCode(found.ErrorCode)
			}
			if err != nil || served[found.NodeID] {
				return err
			}
			// One commit must fit in one batch.
			for some := range slices.Chunk(offsets, 1000) {
				request := kmsg.NewPtrOffsetCommitRequest()
				request.Group = group
				request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: t.name, TopicID: metadata.Topics[0].TopicID, Partitions: some}}
				response, err := request.RequestWith(ctx, client)
				if err == nil {
					err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
				}
				if err != nil {
					return err
				}
			}
			served[found.NodeID] = true
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
