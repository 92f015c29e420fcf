package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

// sizes says how much work each workload does, and how often.
type sizes struct {
	runs, minWarmUps, maxWarmUps int

	bulkRecords       int // on one node; three nodes get half
	jsonRecords       int
	requestsPerClient int // on one node; three nodes get a quarter
	latencyRecords    int
	crowdPartitions   int
	scrapedPartitions int
	settle, idle      time.Duration

	producers, requestsPerProducer int
	idleConnections                int
	transactionsPerClient          int
	members, groups                int
}

var fullSize = sizes{
	runs: 3, minWarmUps: 2, maxWarmUps: 8,
	bulkRecords: 2 << 20, jsonRecords: 3_000_000, requestsPerClient: 4000, latencyRecords: 10_000,
	crowdPartitions: 3000, scrapedPartitions: 10_000, settle: 5 * time.Second, idle: 20 * time.Second,
	producers: 1000, requestsPerProducer: 100, idleConnections: 3000, transactionsPerClient: 300, members: 100, groups: 10_000,
}

var quickSize = sizes{
	runs:        1,
	bulkRecords: 32 << 10, jsonRecords: 20_000, requestsPerClient: 40, latencyRecords: 300,
	crowdPartitions: 30, scrapedPartitions: 30, settle: 200 * time.Millisecond, idle: 500 * time.Millisecond,
	producers: 20, requestsPerProducer: 5, idleConnections: 30, transactionsPerClient: 5, members: 5, groups: 30,
}

var quickSelection = []string{"one-node", "replicated-bulk", "replicated-requests", "latency", "idle", "false-failovers", "sigterm"}

// A figure is one row of the table. Less is always better.
type figure struct {
	label, unit string
	// target is the least that Kafka's figure divided by Klamm's should be; zero for none.
	target float64
}

type repetition int

const (
	once   repetition = iota // one reading of each cluster
	cold                     // several runs
	warmed                   // several runs, after the first figure has stopped falling
)

// A runFunc runs a workload once, and returns one value for each of its figures.
type runFunc func(context.Context, *cluster, sizes) ([]float64, error)

type workload struct {
	name       string
	repetition repetition
	run        runFunc
	figures    []figure
}

// A stage is a list of workloads that share one cluster of each broker, in order.
type stage struct {
	name, title string
	nodes       int
	// alone starts a new cluster for each run, one at a time, where an idle one would disturb the other.
	alone bool
	// klammOnly is for what is not a comparison.
	klammOnly bool
	// tls is mutual, for clients and between nodes, and comes with ACLs.
	tls       bool
	workloads []workload
}

var stages = []stage{
	{name: "one-node", title: "One node", nodes: 1, workloads: []workload{
		{"rest", cold, memoryAfterStart, []figure{{"At rest after a start", "MB", 20}}},
		{"bulk", warmed, bulk, []figure{
			{"Write 1 KiB records, batches up to 1 MB", "CPU s per GiB", 3},
			{"", "wall s per GiB", 0},
			{"Read them back", "CPU s per GiB", 2}}},
		{"json", warmed, json(uncompressed), []figure{{"Write 100-byte JSON records, 16 KiB batches", "CPU s per million", 3}}},
		{"json-lz4", warmed, json(lz4), []figure{{"The JSON records with lz4", "CPU s per million", 3}}},
		{"json-zstd", warmed, json(zstd), []figure{{"The JSON records with zstd", "CPU s per million", 2}}},
		{"requests", warmed, requests, []figure{
			{"32 connections, one record a request, each waits", "CPU µs per request", 3},
			{"", "wall µs per request", 0}}},
		{"peak", once, peakMemory, []figure{{"Peak over the workloads above", "MB", 20}}},
		{"restart", cold, restartToFirstWrite, []figure{{"Restart to first acknowledged write", "s", 15}}},
	}},
	{name: "three-nodes", title: "Three nodes", nodes: 3, workloads: []workload{
		{"replicated-bulk", warmed, bulk, []figure{
			{"Write 1 KiB records, batches up to 1 MB", "CPU s per GiB", 3},
			{"", "wall s per GiB", 2},
			{"Read them back", "CPU s per GiB", 0}}},
		{"replicated-requests", warmed, requests, []figure{
			{"32 connections, one record a request, each waits", "CPU µs per request", 5},
			{"", "wall µs per request", 3}}},
		{"latency", warmed, latency, []figure{
			{"1,000 records of 1 KiB a second, to a consumer", "% of a core", 4},
			{"", "p50 ms", 3}, {"", "p99 ms", 5}, {"", "p99.9 ms", 5}}},
		{"idle", cold, idle, []figure{{"Idle", "% of a core", 4}}},
		{"false-failovers", once, falseFailovers, []figure{
			{"Elections during the workloads above", "of partition leaders", 0},
			{"", "of controllers", 0}}},
	}},
	{name: "tls", title: "Three nodes, with ACLs and mutual TLS for clients and replication", nodes: 3, tls: true, workloads: []workload{
		{"tls-connections", once, connectionCost, []figure{{"3,000 idle connections", "kB per connection", 0}}},
		{"tls-bulk", warmed, bulk, []figure{
			{"Write 1 KiB records, batches up to 1 MB", "CPU s per GiB", 1},
			{"", "wall s per GiB", 1},
			{"Read them back", "CPU s per GiB", 1}}},
		{"tls-requests", warmed, requests, []figure{
			{"32 connections, one record a request, each waits", "CPU µs per request", 1},
			{"", "wall µs per request", 1}}},
	}},
	{name: "mixed", title: "One node, with a cold reader or many producers", nodes: 1, workloads: []workload{
		{"cold-read", warmed, coldRead, []figure{
			{"Read a backlog from the disk", "wall s per GiB", 1},
			{"The latency workload beside it", "p50 ms", 1}, {"", "p99 ms", 1}, {"", "p99.9 ms", 1}}},
		{"producers", warmed, manyProducers, []figure{
			{"1,000 connections, one record a request, each waits", "CPU µs per request", 1},
			{"", "wall µs per request", 1}}},
	}},
	{name: "coordinators", title: "Three nodes as coordinators", nodes: 3, workloads: []workload{
		{"transactions", warmed, transactions, []figure{
			{"8 producers, two records a transaction, each waits", "CPU µs per transaction", 1},
			{"", "wall µs per transaction", 1}}},
		{"rebalance", warmed, rebalance, []figure{{"The 100th member joins a group", "CPU ms", 1}, {"", "wall ms", 1}}},
	}},
	{name: "footprint", title: "Three nodes, memory at one and ten times the size", nodes: 3, alone: true, klammOnly: true, workloads: slices.Concat(
		atTwoSizes("connections", once, connectionCost, "300 idle connections", "3,000 idle connections", "kB per connection"),
		atTwoSizes("partitions", once, partitionCost, "Create 300 partitions, and pass a record through each",
			"Create 3,000 more", "CPU µs per replica", "kB per replica"))},
	{name: "growth", title: "Three nodes, CPU at one and ten times the size", nodes: 3, klammOnly: true, workloads: slices.Concat(
		atTwoSizes("log", warmed, logCost, "A log of 0.1 GiB", "A log of 1 GiB",
			"% of a core per MB/s written", "% of a core per MB/s read"),
		atTwoSizes("producers", warmed, manyProducers, "100 producers", "1,000 producers", "CPU µs per request"),
		atTwoSizes("groups", warmed, groupCommits, "1,000 new groups commit and fetch", "10,000 new groups", "CPU µs per group"))},
	{name: "failover", title: "Three nodes, one of which fails", nodes: 3, workloads: pauses("", writePause)},
	{name: "crowded", title: "Three nodes with 3,000 replicas each", nodes: 3, alone: true, workloads: []workload{
		{"crowded-create", once, createCrowd, []figure{{"Create them, write and read one record in each", "s", 10}}},
		{"crowded-idle", once, crowded(idle), []figure{{"Idle", "% of a core", 20}}},
		{"crowded-memory", once, crowded(memoryAtRest), []figure{{"Memory per node", "MB", 10}}},
		{"crowded-latency", warmed, crowded(latency), []figure{
			{"The latency workload on another topic beside them", "% of a core", 0},
			{"", "p50 ms", 0}, {"", "p99 ms", 100}, {"", "p99.9 ms", 0}}},
		{"crowded-restart", once, crowded(restartToFullISR), []figure{{"Restart one node, until every ISR is full", "s", 10}}},
	}},
	{name: "crowded-failover", title: "Three nodes with 3,000 replicas each, one of which fails", nodes: 3, alone: true,
		workloads: pauses("crowded-", func(signal syscall.Signal, who victim) runFunc { return crowded(writePause(signal, who)) })},
	{name: "metrics", title: "Metrics on three nodes", nodes: 3, klammOnly: true, workloads: []workload{
		{"counting", cold, countingShare, []figure{{"Counting, at one record a request (estimate)", "% of broker CPU", 0}}},
		{"scraping", cold, scrapingShare, []figure{{"A scrape every 15 s, at 1,000 records a second", "% of broker CPU", 0}}},
		{"crowded-scrape", cold, crowdedScrape, []figure{
			{"10,000 replicas and lags on each node: the slowest scrape", "ms", 0},
			{"The largest page", "MB", 0},
			{"A scrape every 15 s", "% of a core per node", 0}}},
	}},
}

// pauses sends each signal to a plain leader, and to one that is the active controller too.
func pauses(prefix string, run func(syscall.Signal, victim) runFunc) []workload {
	var all []workload
	for _, s := range []struct {
		name   string
		signal syscall.Signal
		target float64
	}{{"SIGSTOP", syscall.SIGSTOP, 2}, {"SIGTERM", syscall.SIGTERM, 2}, {"SIGKILL", syscall.SIGKILL, 6}} {
		name, label := prefix+strings.ToLower(s.name), "Longest write pause, "+s.name+" to the leader"
		all = append(all,
			workload{name, cold, run(s.signal, plainLeader), []figure{{label, "s", s.target}}},
			workload{name + "-controller", cold, run(s.signal, activeController),
				[]figure{{label + " and active controller", "s", s.target}}})
	}
	return all
}

// selectStages keeps the named stages and workloads, or all if none is named.
func selectStages(names []string) ([]stage, error) {
	var chosen []stage
	known := map[string]bool{}
	for _, s := range stages {
		known[s.name] = true
		whole := len(names) == 0 || slices.Contains(names, s.name)
		s.workloads = slices.DeleteFunc(slices.Clone(s.workloads), func(w workload) bool {
			known[w.name] = true
			return !whole && !slices.Contains(names, w.name)
		})
		if len(s.workloads) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, name := range names {
		if !known[name] {
			return nil, fmt.Errorf("no stage or workload is called %q; flags come first, and --help lists the names", name)
		}
	}
	return chosen, nil
}
