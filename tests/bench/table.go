package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
)

func printTable(out io.Writer, chosen []stage, all results, quick bool) {
	if len(all) == 0 {
		return
	}
	if quick {
		fmt.Fprint(out, "A quick run: tiny sizes and no warm-up, so these figures say nothing about speed.\n\n")
	}
	fmt.Fprintln(out, "| Workload | Figure | Kafka | Klamm | Ratio | Target |")
	fmt.Fprintln(out, "| --- | --- | --- | --- | --- | --- |")
	for _, s := range chosen {
		fmt.Fprintf(out, "| **%s** | | | | | |\n", s.title)
		for _, w := range s.workloads {
			for i, f := range w.figures {
				theirs, ours := column(all[measured{w.name, kafka}], i), column(all[measured{w.name, klamm}], i)
				ratio, target := "", ""
				if value, known := all.ratio(w, i); known {
					ratio = significant(value, 2)
				}
				if f.target > 0 {
					target = fmt.Sprint(f.target)
				}
				fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n",
					f.label, f.unit, medianAndRange(theirs), medianAndRange(ours), ratio, target)
			}
		}
	}
}

// ratio is Kafka's median of one figure divided by Klamm's.
func (all results) ratio(w workload, figure int) (value float64, known bool) {
	theirs, ours := column(all[measured{w.name, kafka}], figure), column(all[measured{w.name, klamm}], figure)
	if len(theirs) == 0 || len(ours) == 0 || quantile(ours, 0.5) <= 0 {
		return 0, false
	}
	return quantile(theirs, 0.5) / quantile(ours, 0.5), true
}

// column returns one figure's values over all runs, sorted.
func column(runs [][]float64, figure int) []float64 {
	var values []float64
	for _, run := range runs {
		values = append(values, run[figure])
	}
	slices.Sort(values)
	return values
}

func medianAndRange(sorted []float64) string {
	switch len(sorted) {
	case 0:
		return ""
	case 1:
		return significant(sorted[0], 3)
	}
	return fmt.Sprintf("%s (%s to %s)",
		significant(quantile(sorted, 0.5), 3), significant(sorted[0], 3), significant(sorted[len(sorted)-1], 3))
}

// quantile interpolates between the two nearest values.
func quantile(sorted []float64, q float64) float64 {
	whole, fraction := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + fraction*(sorted[above]-sorted[below])
}

// significant prints at least so many digits, and never an exponent.
func significant(value float64, digits int) string {
	if value == 0 || math.IsInf(value, 0) || math.IsNaN(value) {
		return fmt.Sprint(value)
	}
	decimals := digits - 1 - int(math.Floor(math.Log10(value)))
	return strconv.FormatFloat(value, 'f', max(decimals, 0), 64)
}
