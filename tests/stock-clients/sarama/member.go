package main

import (
	"context"
	"log"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
)

var assignors = map[string]func() sarama.BalanceStrategy{
	"range":              sarama.NewBalanceStrategyRange,
	"roundrobin":         sarama.NewBalanceStrategyRoundRobin,
	"sticky":             sarama.NewBalanceStrategySticky,
	"cooperative-sticky": sarama.NewBalanceStrategyCooperativeSticky,
}

// A consumer that runs until it is closed.
type member struct {
	name, group string
	consumer    sarama.ConsumerGroup
	identity    atomic.Pointer[sarama.ConsumerGroupMetadata]
	stop        context.CancelFunc
	stopped     chan struct{}
}

func startMember(bootstrap []string, name, group, topic, assignor, instance string) (*member, error) {
	config := baseConfig()
	config.ClientID = name
	config.Metadata.RefreshFrequency = 300 * time.Millisecond
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	config.Consumer.MaxWaitTime = 100 * time.Millisecond
	config.Consumer.Retry.Backoff = backoff
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Offsets.AutoCommit.Interval = 100 * time.Millisecond
	config.Consumer.Group.InstanceId = instance
	config.Consumer.Group.Session.Timeout = 45 * time.Second
	config.Consumer.Group.Heartbeat.Interval = 100 * time.Millisecond
	config.Consumer.Group.Rebalance.Retry.Max, config.Consumer.Group.Rebalance.Retry.Backoff = retries, backoff
	config.Consumer.Group.Rebalance.GroupStrategies = []sarama.BalanceStrategy{assignors[assignor]()}
	consumer, err := sarama.NewConsumerGroup(bootstrap, group, config)
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(context.Background())
	m := &member{name: name, group: group, consumer: consumer, stop: stop, stopped: make(chan struct{})}
	go func() {
		defer close(m.stopped)
		// Each rebalance, and each lost connection, ends a call.
		for running.Err() == nil {
			if err := consumer.Consume(running, []string{topic}, m); err != nil {
				log.Printf("%s: %v", name, err)
				time.Sleep(backoff)
			}
		}
	}()
	return m, nil
}

func (m *member) close() error {
	m.stop()
	<-m.stopped
	return m.consumer.Close()
}

func (m *member) Setup(sarama.ConsumerGroupSession) error { return nil }

func (m *member) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (m *member) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	event("assigned %s %s-%d", m.name, claim.Topic(), claim.Partition())
	defer event("revoked %s %s-%d", m.name, claim.Topic(), claim.Partition())
	for record := range claim.Messages() {
		m.identity.Store(sarama.NewConsumerGroupMetadataFromSession(session, m.group, nil))
		event("record %s %s", m.name, record.Value)
		session.MarkMessage(record, "")
	}
	return nil
}
