package main

import (
	"encoding/xml"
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

func TestTheChartHasABarForEachRatio(t *testing.T) {
	chosen, err := selectStages([]string{"json", "json-lz4", "json-zstd"})
	if err != nil {
		t.Fatal(err)
	}
	svg := chart(chosen, results{
		{"json", kafka}: {{10}}, {"json", klamm}: {{1}},
		{"json-lz4", kafka}: {{1}}, {"json-lz4", klamm}: {{2}},
		{"json-zstd", klamm}: {{1}},
	})
	for _, want := range []string{`x="660" y="69" width="120" height="14" fill="#2a7f62"`, `x="624" y="89" width="36" height="14" fill="#c4602d"`} {
		if !strings.Contains(svg, want) || strings.Contains(svg, "zstd") {
			t.Errorf("want %s, and no zstd, in\n%s", want, svg)
		}
	}
	if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil {
		t.Error(err)
	}
}
