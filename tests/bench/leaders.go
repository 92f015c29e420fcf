package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// controller finds the active controller and its epoch.
func (c *cluster) controller(ctx context.Context) (id, epoch int32, err error) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}
	err = waitUntil(ctx, "a controller is active", func() error {
		response, err := request.RequestWith(ctx, c.nodes[0].admin.SeedBrokers()[0])
		if err == nil {
			err = kerr.ErrorForCode(response.ErrorCode)
		}
		if err != nil {
			return err
		}
		quorum := response.Topics[0].Partitions[0]
		id, epoch = quorum.LeaderID, quorum.LeaderEpoch
		return kerr.ErrorForCode(quorum.ErrorCode)
	})
	return id, epoch, err
}

// partitionLedBy finds a partition whose leader is, or is not, the active controller.
func (t *topic) partitionLedBy(ctx context.Context, who victim) (partitionState, error) {
	controller, _, err := t.cluster.controller(ctx)
	if err != nil {
		return partitionState{}, err
	}
	metadata, err := t.cluster.nodes[0].metadata(ctx, t.name)
	if err != nil {
		return partitionState{}, err
	}
	partitions := metadata.Topics[0].Partitions
	found := slices.IndexFunc(partitions, func(p partitionState) bool {
		return (p.Leader == controller) == (who == activeController)
	})
	if found < 0 {
		return partitionState{}, fmt.Errorf("no partition has the leader wanted; node %d is the controller", controller)
	}
	return partitions[found], nil
}

// restoreLeaders gives every node its share again, for which Kafka would wait five minutes.
func (t *topic) restoreLeaders(ctx context.Context) error {
	witness := t.cluster.nodes[0]
	if err := t.waitForFullISR(ctx, witness); err != nil {
		return err
	}
	// Kafka holds only so many elections for one request.
	return waitUntil(ctx, "the preferred replicas lead", func() error {
		metadata, err := witness.metadata(ctx, t.name)
		if err != nil {
			return err
		}
		astray := slices.DeleteFunc(metadata.Topics[0].Partitions, func(p partitionState) bool {
			return p.Leader == p.Replicas[0]
		})
		if len(astray) == 0 {
			return nil
		}
		request := kmsg.NewPtrElectLeadersRequest()
		request.Topics = []kmsg.ElectLeadersRequestTopic{{Topic: t.name}}
		for _, p := range astray {
			request.Topics[0].Partitions = append(request.Topics[0].Partitions, p.Partition)
		}
		if _, err := request.RequestWith(ctx, witness.admin.SeedBrokers()[0]); err != nil {
			return err
		}
		return fmt.Errorf("%d do not", len(astray))
	})
}

// countElections adds the elections that a topic has seen to its cluster's. Epochs start at 0.
func (t *topic) countElections(ctx context.Context) error {
	// The first request after a restart meets a dead connection.
	return waitUntil(ctx, "the node describes the topic", func() error {
		metadata, err := t.cluster.nodes[0].metadata(ctx, t.name)
		if err != nil {
			return err
		}
		for _, p := range metadata.Topics[0].Partitions {
			t.cluster.elections += p.LeaderEpoch
		}
		return nil
	})
}

// falseFailovers counts the elections so far, warm-ups included. It must come before any fault.
func falseFailovers(ctx context.Context, c *cluster, _ sizes) ([]float64, error) {
	_, epoch, err := c.controller(ctx)
	return []float64{float64(c.elections), float64(epoch - c.firstControllerEpoch)}, err
}
