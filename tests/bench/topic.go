package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	topicPrefix     = "bench"
	usualPartitions = 6
)

// A topic has a replica on every node.
type topic struct {
	cluster    *cluster
	name       string
	partitions int
}

// withTopic runs work on a new topic, and then deletes it, which frees its pages for the next run.
func (c *cluster) withTopic(ctx context.Context, work func(*topic) ([]float64, error)) ([]float64, error) {
	t, err := c.createTopic(ctx, usualPartitions)
	if err != nil {
		return nil, err
	}
	if err := t.waitUntilServed(ctx); err != nil {
		return nil, err
	}
	values, err := work(t)
	if err == nil {
		err = t.countElections(ctx)
	}
	if err != nil {
		return nil, err
	}
	return values, t.delete(ctx)
}

func (c *cluster) createTopic(ctx context.Context, partitions int) (*topic, error) {
	c.topicsMade++
	t := &topic{c, fmt.Sprint(topicPrefix, c.topicsMade), partitions}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{
		Topic: t.name, NumPartitions: int32(partitions), ReplicationFactor: int16(len(c.nodes)),
		Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "min.insync.replicas", Value: new(fmt.Sprint(min(2, len(c.nodes))))}},
	}}
	return t, untilDecided(ctx, "a topic is created", kerr.TopicAlreadyExists, func() (int16, error) {
		response, err := request.RequestWith(ctx, c.nodes[0].admin)
		if err != nil {
			return 0, err
		}
		return response.Topics[0].ErrorCode, nil
	})
}

// untilDecided repeats a request through a change of controller, which a slow disk can cause. A try whose answer
// was lost may have worked, and the next one is then answered with alreadyDone.
func untilDecided(ctx context.Context, what string, alreadyDone error, ask func() (code int16, err error)) error {
	return waitUntil(ctx, what, func() error {
		code, err := ask()
		if err != nil {
			return err
		}
		if err = kerr.ErrorForCode(code); err == nil || err == alreadyDone {
			return nil
		} else if !kerr.IsRetriable(err) {
			return hopeless{err}
		}
		return err
	})
}

func (t *topic) delete(ctx context.Context) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: &t.name}}
	err := untilDecided(ctx, "a topic is deleted", kerr.UnknownTopicOrPartition, func() (int16, error) {
		response, err := request.RequestWith(ctx, t.cluster.nodes[0].admin)
		if err != nil {
			return 0, err
		}
		return response.Topics[0].ErrorCode, nil
	})
	if err != nil {
		return err
	}
	return waitUntil(ctx, "the topic's files are gone", func() error {
		left, err := filepath.Glob(filepath.Join(t.cluster.folder, "*", "data", t.name+"-*"))
		if len(left) > 0 {
			return fmt.Errorf("%s is left", left[0])
		}
		return err
	})
}

// metadata asks this node, and no other, about the brokers and the given topics.
func (n *node) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	return request.RequestWith(ctx, n.admin.SeedBrokers()[0])
}

type partitionState = kmsg.MetadataResponseTopicPartition

// waitForPartitions waits until every partition, as the witness sees it, passes the test.
func (t *topic) waitForPartitions(ctx context.Context, witness *node, what string, test func(partitionState) bool) error {
	return waitUntil(ctx, what, func() error {
		metadata, err := witness.metadata(ctx, t.name)
		if err != nil {
			return err
		}
		partitions := metadata.Topics[0].Partitions
		if len(partitions) != t.partitions {
			return fmt.Errorf("node %d lists %d partitions", witness.id, len(partitions))
		}
		for _, p := range partitions {
			if !test(p) {
				return fmt.Errorf("partition %d has leader %d and ISR %v", p.Partition, p.Leader, p.ISR)
			}
		}
		return nil
	})
}

func (t *topic) waitForFullISR(ctx context.Context, witness *node) error {
	return t.waitForPartitions(ctx, witness, "every ISR is full", func(p partitionState) bool {
		return p.Leader >= 0 && len(p.ISR) == len(t.cluster.nodes)
	})
}

// waitUntilServed waits until every node knows the topic and every leader has opened its log.
func (t *topic) waitUntilServed(ctx context.Context) error {
	for _, n := range t.cluster.nodes {
		if err := t.waitForFullISR(ctx, n); err != nil {
			return err
		}
	}
	_, err := t.endOffsets(ctx)
	return err
}

// endOffsets is indexed by partition.
func (t *topic) endOffsets(ctx context.Context) ([]int64, error) {
	client, err := t.client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	request := kmsg.NewPtrListOffsetsRequest()
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: t.name}}
	for index := range int32(t.partitions) {
		latest := kmsg.NewListOffsetsRequestTopicPartition()
		latest.Partition, latest.Timestamp = index, -1
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, latest)
	}
	ends := make([]int64, t.partitions)
	return ends, waitUntil(ctx, "every leader tells its end offset", func() error {
		response, err := request.RequestWith(ctx, client)
		if err != nil {
			return err
		}
		for _, answer := range response.Topics {
			for _, p := range answer.Partitions {
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return err
				}
				ends[p.Partition] = p.Offset
			}
		}
		return nil
	})
}

// client is idempotent, writes with acks=all and no linger, and retries after 20 ms.
func (t *topic) client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(t.options(), []kgo.Opt{kgo.AllowIdempotentProduceCancellation()}, options)...)
}

func (t *topic) options() []kgo.Opt {
	var seeds []string
	for _, n := range t.cluster.nodes {
		seeds = append(seeds, n.client.String())
	}
	return []kgo.Opt{
		kgo.DialTLSConfig(t.cluster.transport.client),
		kgo.SeedBrokers(seeds...),
		kgo.DefaultProduceTopic(t.name),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(uncompressed),
		kgo.ProducerLinger(0),
		kgo.UnknownTopicRetries(-1),
		// A broker that is starting or stopping closes new connections.
		kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.MetadataMinAge(20 * time.Millisecond),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.DisableClientMetrics(),
	}
}
