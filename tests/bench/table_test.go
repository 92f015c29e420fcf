package main

import (
	"strings"
	"testing"
)

func TestTheTableShowsMediansRangesAndTheirRatio(t *testing.T) {
	chosen, err := selectStages([]string{"json"})
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	printTable(&out, chosen, results{
		{"json", kafka}: {{0.9}, {0.4}, {0.6}},
		{"json", klamm}: {{0.1}, {0.3}},
	}, false)
	want := "| CPU s per million | 0.600 (0.400 to 0.900) | 0.200 (0.100 to 0.300) | 3.0 | 3 |\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got\n%swant it to end in\n%s", out.String(), want)
	}
}

func TestAnUnknownNameIsRefused(t *testing.T) {
	if _, err := selectStages([]string{"bulk", "blok"}); err == nil {
		t.Error("a mistyped workload was accepted")
	}
}
