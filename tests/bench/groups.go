package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// rebalance times a classic group from the start of its last member until each member has a partition of its own.
func rebalance(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	t, err := c.createTopic(ctx, size.members)
	if err == nil {
		err = t.waitUntilServed(ctx)
	}
	if err != nil {
		return nil, err
	}
	spent, err := t.growGroup(ctx)
	if err != nil {
		return nil, err
	}
	return []float64{spent.cpu.Seconds() * 1000, spent.wall.Seconds() * 1000}, t.delete(ctx)
}

func (t *topic) growGroup(ctx context.Context) (cost, error) {
	var lock sync.Mutex
	held := map[int][]int32{}
	var members []*kgo.Client
	defer func() { inParallel(len(members), func(i int) error { members[i].Close(); return nil }) }()
	growTo := func(count int) error {
		for id := len(members); id < count; id++ {
			hold := func(partitions []int32) {
				lock.Lock()
				defer lock.Unlock()
				held[id] = partitions
			}
			// Members learn of a rebalance by their next heartbeat, so the usual 3 s would hide the broker.
			member, err := t.client(kgo.ConsumerGroup(t.name), kgo.ConsumeTopics(t.name), kgo.DisableAutoCommit(),
				kgo.Balancers(kgo.RangeBalancer()), kgo.HeartbeatInterval(100*time.Millisecond),
				kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, got map[string][]int32) { hold(got[t.name]) }),
				kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { hold(nil) }))
			if err != nil {
				return err
			}
			members = append(members, member)
		}
		return waitUntil(ctx, "the members share the partitions", func() error {
			lock.Lock()
			defer lock.Unlock()
			owned := map[int32]bool{}
			for id := range count {
				if len(held[id]) == 0 {
					return fmt.Errorf("member %d has none", id)
				}
				for _, partition := range held[id] {
					if owned[partition] {
						return fmt.Errorf("partition %d has two owners", partition)
					}
					owned[partition] = true
				}
			}
			if len(owned) < t.partitions {
				return fmt.Errorf("only %d have an owner", len(owned))
			}
			return nil
		})
	}
	if err := growTo(t.partitions - 1); err != nil {
		return cost{}, err
	}
	return t.cluster.costOf(func() error { return growTo(t.partitions) })
}

// groupCommits has each of many new groups commit an offset, and read it back.
func groupCommits(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	return c.withTopic(ctx, func(t *topic) ([]float64, error) {
		client, err := t.client()
		if err != nil {
			return nil, err
		}
		defer client.Close()
		metadata, err := c.nodes[0].metadata(ctx, t.name)
		if err != nil {
			return nil, err
		}
		id := metadata.Topics[0].TopicID
		use := func(number int) error {
			return waitUntil(ctx, "a group has committed", func() error {
				return t.commitAndFetch(ctx, client, id, fmt.Sprint(t.name, "-", number), int64(number))
			})
		}
		// The first group creates the topic of offsets.
		if err := use(size.groups); err != nil {
			return nil, err
		}
		spent, err := c.costOf(func() error {
			const callers = 8
			return inParallel(callers, func(first int) (err error) {
				for number := first; number < size.groups && err == nil; number += callers {
					err = use(number)
				}
				return err
			})
		})
		return spent.microsecondsPer(size.groups)[:1], err
	})
}

func (t *topic) commitAndFetch(ctx context.Context, client *kgo.Client, id [16]byte, group string, offset int64) error {
	commit := kmsg.NewPtrOffsetCommitRequest()
	commit.Group, commit.Topics = group, []kmsg.OffsetCommitRequestTopic{
		{Topic: t.name, TopicID: id, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}}
	committed, err := commit.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(committed.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return err
	}
	fetch := kmsg.NewPtrOffsetFetchRequest()
	wanted := kmsg.NewOffsetFetchRequestGroup()
	wanted.Group = group
	fetch.Groups = append(fetch.Groups, wanted)
	fetched, err := fetch.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(fetched.Groups[0].ErrorCode)
	}
	if err != nil {
		return err
	}
	if topics := fetched.Groups[0].Topics; len(topics) != 1 || topics[0].Partitions[0].Offset != offset {
		return hopeless{fmt.Errorf("group %s committed %d, and has %v", group, offset, topics)}
	}
	return nil
}
