// The benchmark: the same workloads against Klamm and Apache Kafka, in one run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"
)

const (
	klamm = "klamm"
	kafka = "kafka"
)

// A broker is one side of the comparison. Its program takes "serve FILE".
type broker struct {
	name    string
	program string
}

func main() {
	log.SetFlags(log.Ltime)
	// The client shares the cores with the brokers, so it trades memory for less collecting.
	debug.SetGCPercent(400)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	quick := flag.Bool("quick", false, "tiny sizes, one run each: checks that all works, and measures nothing of worth")
	only := flag.String("only", "", "measure just `klamm` or kafka")
	runs := flag.Int("runs", 0, "measured runs of each workload (default 3, or 1 with --quick)")
	data := flag.String("data", os.TempDir(), "the `folder` under which the brokers keep their data")
	klammProgram := flag.String("klamm", "klamm", "the klamm `binary`")
	kafkaProgram := flag.String("kafka", "apache-kafka", "the apache-kafka `script`")
	chartFile := flag.String("chart", "", "also draw the ratios into this SVG `file`")
	resume := flag.String("resume", "", "keep each finished stage in this `file`, and skip those that it holds")
	check := flag.Bool("check-arguments", false, "stop after reading the arguments")
	flag.CommandLine.Init("run", flag.ContinueOnError)
	flag.CommandLine.Usage = usage
	if flag.CommandLine.Parse(os.Args[1:]) != nil {
		os.Exit(2)
	}

	size, names := fullSize, flag.Args()
	if *quick {
		size = quickSize
		if len(names) == 0 {
			names = quickSelection
		}
	}
	if *runs < 0 {
		return errors.New("--runs must be positive")
	} else if *runs > 0 {
		size.runs = *runs
	}
	chosen, err := selectStages(names)
	if err != nil {
		return err
	}
	brokers := slices.DeleteFunc([]broker{{kafka, *kafkaProgram}, {klamm, *klammProgram}},
		func(b broker) bool { return *only != "" && *only != b.name })
	if len(brokers) == 0 {
		return fmt.Errorf("--only takes klamm or kafka, not %q", *only)
	}
	earlier := results{}
	if *resume != "" {
		if earlier, err = loadProgress(*resume, size); err != nil {
			return err
		}
	}
	if *check {
		return nil
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if *only != klamm {
		// The first use installs Kafka, which must not count against a node's time to start.
		install := exec.CommandContext(ctx, *kafkaProgram, "home")
		install.Stderr = os.Stderr
		if err := install.Run(); err != nil {
			return fmt.Errorf("installing Apache Kafka: %w", err)
		}
	}
	folder, err := os.MkdirTemp(*data, "klamm-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)

	// What was measured before a failure is still worth printing.
	b := &bench{size: size, folder: folder, results: earlier}
	defer func() { printTable(os.Stdout, chosen, b.results, *quick) }()
	for _, s := range chosen {
		if err := b.runStage(ctx, s, brokers); err != nil {
			return err
		}
		if *resume != "" {
			if err := saveProgress(*resume, size, b.results); err != nil {
				return err
			}
		}
	}
	if *chartFile != "" {
		return os.WriteFile(*chartFile, []byte(chart(chosen, b.results)), 0o644)
	}
	return nil
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprint(out, "usage: tests/bench/run [FLAG]... [STAGE | WORKLOAD]...\n\n")
	flag.PrintDefaults()
	for _, s := range stages {
		fmt.Fprintf(out, "\n%s\n", s.name)
		for _, w := range s.workloads {
			fmt.Fprintf(out, "  %-27s %s\n", w.name, w.figures[0].label)
		}
	}
}
