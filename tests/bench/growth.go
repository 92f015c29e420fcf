package main

import (
	"context"
	"encoding/binary"
	"io"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// atTwoSizes runs a workload at a tenth of its size, and then whole. Its figures are per unit of work, so they
// stay level where cost grows no faster than the work.
func atTwoSizes(name string, how repetition, run runFunc, small, large string, units ...string) []workload {
	figures := func(label string) (all []figure) {
		for _, unit := range units {
			all, label = append(all, figure{label, unit, 0}), ""
		}
		return all
	}
	tenth := func(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
		for _, count := range []*int{&size.bulkRecords, &size.crowdPartitions, &size.producers, &size.idleConnections, &size.groups} {
			*count /= 10
		}
		return run(ctx, c, size)
	}
	return []workload{{name + "-1x", how, tenth, figures(small)}, {name + "-10x", how, run, figures(large)}}
}

// logCost gives the bulk workload's CPU in the unit that clusters are sized by.
func logCost(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	const megabytesPerGiB = (1 << 30) / 1e6
	values, err := bulk(ctx, c, size)
	if err != nil {
		return nil, err
	}
	return []float64{100 * values[0] / megabytesPerGiB, 100 * values[2] / megabytesPerGiB}, nil
}

// partitionCost adds partitions to those that are there, and keeps them, so that no freed memory hides their own.
func partitionCost(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	var spent cost
	kilobytes, err := c.memoryTakenBy(ctx, size, func() (err error) {
		spent, err = c.costOf(func() error {
			_, err := createCrowd(ctx, c, size)
			return err
		})
		return err
	})
	replicas := size.crowdPartitions * len(c.nodes)
	return []float64{spent.microsecondsPer(replicas)[0], kilobytes / float64(replicas)}, err
}

// connectionCost opens connections that each make one request, and then rest.
func connectionCost(ctx context.Context, c *cluster, size sizes) ([]float64, error) {
	var open []net.Conn
	defer func() {
		for _, connection := range open {
			connection.Close()
		}
	}()
	request := kmsg.NewRequestFormatter().AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)
	kilobytes, err := c.memoryTakenBy(ctx, size, func() error {
		for i := range size.idleConnections {
			connection, err := c.transport.dial(c.nodes[i%len(c.nodes)])
			if err != nil {
				return err
			}
			open = append(open, connection)
			deadline, _ := ctx.Deadline()
			connection.SetDeadline(deadline)
			var length uint32
			if _, err = connection.Write(request); err == nil {
				err = binary.Read(connection, binary.BigEndian, &length)
			}
			if err == nil {
				_, err = io.CopyN(io.Discard, connection, int64(length))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return []float64{kilobytes / float64(size.idleConnections)}, err
}

// memoryTakenBy is the growth of all nodes' memory together, in kB. It leaves out code, which first use pages in.
func (c *cluster) memoryTakenBy(ctx context.Context, size sizes, work func() error) (float64, error) {
	before, err := c.settled(ctx, size, "RssAnon")
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, err
	}
	after, err := c.settled(ctx, size, "RssAnon")
	if err != nil {
		return 0, err
	}
	return max(after-before, 0) * 1000 * float64(len(c.nodes)), nil
}
