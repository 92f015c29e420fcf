package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"strings"
)

// The bars are on a logarithmic scale, and start where the brokers are equal.
const (
	chartWidth, rowHeight    = 1000, 20
	equalAt, pixelsPerDecade = 660, 120
	lowestRatio, topRatio    = 0.4, 300
)

func position(ratio float64) float64 {
	return equalAt + pixelsPerDecade*math.Log10(min(max(ratio, lowestRatio), topRatio))
}

// chart draws the table's ratios as SVG. Figures without one are left out.
func chart(chosen []stage, all results) string {
	var rows strings.Builder
	y := 2 * rowHeight
	text := func(x float64, attributes, words string) {
		fmt.Fprintf(&rows, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(words))
	}
	for _, s := range chosen {
		title := s.title
		for _, w := range s.workloads {
			label := ""
			for i, f := range w.figures {
				label = cmp.Or(f.label, label)
				ratio, known := all.ratio(w, i)
				if !known {
					continue
				}
				if title != "" {
					y += rowHeight
					text(10, ` font-weight="bold"`, title)
					title = ""
				}
				y += rowHeight
				text(20, "", label+": "+f.unit)
				end, colour := position(ratio), "#2a7f62"
				if ratio < max(f.target, 1) {
					colour = "#c4602d"
				}
				fmt.Fprintf(&rows, "<rect x=\"%.0f\" y=\"%d\" width=\"%.0f\" height=\"14\" fill=\"%s\"/>\n",
					min(end, equalAt), y-11, math.Abs(end-equalAt), colour)
				text(max(end, equalAt)+5, "", significant(ratio, 2)+"×")
			}
		}
	}
	bottom := y + rowHeight/2
	y = rowHeight
	text(10, "", "Kafka's figure divided by Klamm's. Longer is better; orange is behind Kafka, or short of the target.")
	y = 2 * rowHeight
	var grid strings.Builder
	for _, mark := range []float64{1, 10, 100} {
		text(position(mark), ` text-anchor="middle"`, fmt.Sprint(mark, "×"))
		fmt.Fprintf(&grid, "<path d=\"M%.0f %dV%d\" stroke=\"#ccc\"/>\n", position(mark), y+5, bottom)
	}
	return fmt.Sprintf("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\">\n"+
		"<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s%s</svg>\n", chartWidth, bottom+rowHeight/2, &grid, &rows)
}
