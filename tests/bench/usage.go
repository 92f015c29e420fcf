package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

type cost struct{ cpu, wall time.Duration }

func (c cost) percentOfCore() float64 { return 100 * c.cpu.Seconds() / c.wall.Seconds() }

// microsecondsPer gives the CPU and the wall time of each of so many pieces of work.
func (c cost) microsecondsPer(count int) []float64 {
	return []float64{c.cpu.Seconds() * 1e6 / float64(count), c.wall.Seconds() * 1e6 / float64(count)}
}

// costOf measures what all nodes together spend while work runs.
func (c *cluster) costOf(work func() error) (cost, error) {
	before, err := c.cpuTime()
	if err != nil {
		return cost{}, err
	}
	began := time.Now()
	if err := work(); err != nil {
		return cost{}, err
	}
	wall := time.Since(began)
	after, err := c.cpuTime()
	return cost{after - before, wall}, err
}

// cpuTime is user plus system time. It reads each process's CPU clock, since the 10 ms ticks of
// /proc are too coarse for an idle broker.
func (c *cluster) cpuTime() (time.Duration, error) {
	var total time.Duration
	for _, n := range c.nodes {
		// The id that clock_getcpuclockid(3) returns.
		clock := ^n.pid<<3 | 2
		var used syscall.Timespec
		_, _, errno := syscall.Syscall(syscall.SYS_CLOCK_GETTIME, uintptr(clock), uintptr(unsafe.Pointer(&used)), 0)
		if errno != 0 {
			return 0, fmt.Errorf("reading the CPU time of node %d: %w", n.id, errno)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}

// megabytes is the mean over the nodes of a size in /proc/PID/status.
func (c *cluster) megabytes(field string) (float64, error) {
	kibibytes, err := c.sum("status", field+":")
	return kibibytes * 1024 / 1e6 / float64(len(c.nodes)), err
}

// sum adds up a number in a file of /proc/PID over the nodes.
func (c *cluster) sum(file, name string) (float64, error) {
	var total float64
	for _, n := range c.nodes {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", n.pid, file))
		if err != nil {
			return 0, err
		}
		number, err := numberAfter(name, string(text))
		if err != nil {
			return 0, err
		}
		total += number
	}
	return total, nil
}

// counter sums one of Klamm's metrics over the nodes.
func (c *cluster) counter(ctx context.Context, name string) (float64, error) {
	var total float64
	for _, n := range c.nodes {
		page, err := n.scrape(ctx)
		if err != nil {
			return 0, err
		}
		value, err := numberAfter(name, string(page))
		if err != nil {
			return 0, err
		}
		total += value
	}
	return total, nil
}

func (n *node) scrape(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s/metrics", n.http), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// numberAfter reads the second word of the line whose first word is name.
func numberAfter(name, text string) (float64, error) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			return strconv.ParseFloat(words[1], 64)
		}
	}
	return 0, fmt.Errorf("no line starts with %q", name)
}
