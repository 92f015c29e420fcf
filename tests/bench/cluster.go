package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type cluster struct {
	broker    broker
	folder    string
	transport transport
	// nodes is indexed by node id.
	nodes []*node
	// topicsMade keeps topic names from repeating.
	topicsMade int
	// crowd is the topic with thousands of partitions, once it exists.
	crowd *topic
	// elections counts the changes of leader in topics that have been deleted.
	elections            int32
	firstControllerEpoch int32
}

func startCluster(ctx context.Context, b broker, s stage, parent string) (*cluster, error) {
	folder, err := os.MkdirTemp(parent, b.name+"-")
	if err != nil {
		return nil, err
	}
	c := &cluster{broker: b, folder: folder, transport: plaintext}
	if s.tls {
		if c.transport, err = mutualTLS(folder); err != nil {
			return nil, err
		}
	}
	if err := c.start(ctx, s.nodes); err != nil {
		c.printLogs(os.Stderr)
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *cluster) start(ctx context.Context, nodes int) error {
	var voters []string
	for id := range int32(nodes) {
		n, err := newNode(id, c.broker.program, filepath.Join(c.folder, fmt.Sprint(id)), c.transport)
		if err != nil {
			return err
		}
		c.nodes = append(c.nodes, n)
		voters = append(voters, fmt.Sprintf("%d@%s", id, n.controller))
	}
	for _, n := range c.nodes {
		if err := n.configure(strings.Join(voters, ","), c.transport); err != nil {
			return err
		}
		if err := n.start(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	for _, n := range c.nodes {
		err := waitUntil(ctx, fmt.Sprintf("node %d knows every broker", n.id), func() error {
			if err := c.checkAlive(); err != nil {
				return hopeless{err}
			}
			metadata, err := n.metadata(ctx)
			if err == nil && len(metadata.Brokers) < nodes {
				err = fmt.Errorf("it lists %d", len(metadata.Brokers))
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if c.transport.client != nil {
		if err := c.allowClient(ctx); err != nil {
			return err
		}
	}
	var err error
	_, c.firstControllerEpoch, err = c.controller(ctx)
	return err
}

func (c *cluster) checkAlive() error {
	for _, n := range c.nodes {
		if !n.running() {
			return fmt.Errorf("node %d has exited", n.id)
		}
	}
	return nil
}

func (c *cluster) printLogs(out io.Writer) {
	for _, n := range c.nodes {
		text, _ := os.ReadFile(n.path("output.log"))
		lines := strings.SplitAfter(string(text), "\n")
		fmt.Fprintf(out, "--- the end of the log of %s node %d\n%s\n",
			c.broker.name, n.id, strings.Join(lines[max(0, len(lines)-30):], ""))
	}
}

func (c *cluster) close() {
	for _, n := range c.nodes {
		n.close()
	}
	os.RemoveAll(c.folder)
}

// hopeless marks an error that more waiting will not cure.
type hopeless struct{ error }

// waitUntil retries until check passes. It rests four times as long as a check took, up to a
// point, so that a costly check takes little from the brokers.
func waitUntil(ctx context.Context, what string, check func() error) error {
	for {
		began := time.Now()
		err := check()
		if err == nil {
			return nil
		}
		rest := min(max(4*time.Since(began), 10*time.Millisecond), 250*time.Millisecond)
		if _, giveUp := err.(hopeless); giveUp || sleep(ctx, rest) != nil {
			return fmt.Errorf("waiting until %s: %w", what, err)
		}
	}
}

func sleep(ctx context.Context, span time.Duration) error {
	select {
	case <-time.After(span):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
