package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"slices"
	"time"
)

// No single run of a healthy broker comes near this.
const runTimeout = 10 * time.Minute

type measured struct{ Workload, Broker string }

// results holds, for each measured run, one value for each figure.
type results map[measured][][]float64

type bench struct {
	size    sizes
	folder  string
	results results
}

func (b *bench) runStage(ctx context.Context, s stage, brokers []broker) error {
	if s.klammOnly {
		brokers = slices.DeleteFunc(slices.Clone(brokers), func(one broker) bool { return one.name != klamm })
	}
	var wanted []measured
	for _, w := range s.workloads {
		for _, one := range brokers {
			wanted = append(wanted, measured{w.name, one.name})
		}
	}
	if !slices.ContainsFunc(wanted, func(key measured) bool { return b.results[key] == nil }) {
		return nil
	}
	// A ratio counts only within one run, so a resumed stage that lacks a figure is measured again whole.
	for _, w := range s.workloads {
		maps.DeleteFunc(b.results, func(key measured, _ [][]float64) bool { return key.Workload == w.name })
	}
	if !s.alone {
		return b.runSideBySide(ctx, s, brokers, b.size.runs)
	}
	turns := slices.Clone(brokers)
	for range b.size.runs {
		for _, one := range turns {
			if err := b.runSideBySide(ctx, s, []broker{one}, 1); err != nil {
				return err
			}
		}
		slices.Reverse(turns)
	}
	return nil
}

func (b *bench) runSideBySide(ctx context.Context, s stage, brokers []broker, runs int) error {
	var clusters []*cluster
	for _, one := range brokers {
		log.Printf("%s: starting %s", s.name, one.name)
		c, err := startCluster(ctx, one, s, b.folder)
		if err != nil {
			return fmt.Errorf("starting %s: %w", one.name, err)
		}
		defer c.close()
		clusters = append(clusters, c)
	}
	for _, w := range s.workloads {
		if err := b.measure(ctx, w, clusters, runs); err != nil {
			return err
		}
	}
	return nil
}

// measure takes turns between the clusters, so that a change in the machine's speed hits both.
func (b *bench) measure(ctx context.Context, w workload, clusters []*cluster, runs int) error {
	switch w.repetition {
	case once:
		runs = 1
	case warmed:
		for _, c := range clusters {
			if err := b.warmUp(ctx, w, c); err != nil {
				return err
			}
		}
	}
	turns := slices.Clone(clusters)
	for range runs {
		for _, c := range turns {
			values, err := b.runOnce(ctx, w, c, "run")
			if err != nil {
				return err
			}
			key := measured{w.name, c.broker.name}
			b.results[key] = append(b.results[key], values)
		}
		slices.Reverse(turns)
	}
	return nil
}

// warmUp runs until a run is no longer 5% cheaper than the best before it.
func (b *bench) warmUp(ctx context.Context, w workload, c *cluster) error {
	best := math.Inf(1)
	for done := 1; done <= b.size.maxWarmUps; done++ {
		values, err := b.runOnce(ctx, w, c, "warm-up")
		if err != nil {
			return err
		}
		if done >= b.size.minWarmUps && values[0] > 0.95*best {
			break
		}
		best = min(best, values[0])
	}
	return nil
}

func (b *bench) runOnce(ctx context.Context, w workload, c *cluster, kind string) ([]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	values, err := w.run(ctx, c, b.size)
	if err == nil {
		err = c.checkAlive()
	}
	if err != nil {
		c.printLogs(os.Stderr)
		return nil, fmt.Errorf("%s on %s: %w", w.name, c.broker.name, err)
	}
	log.Printf("%s on %s, %s: %.4g", w.name, c.broker.name, kind, values)
	return values, nil
}
