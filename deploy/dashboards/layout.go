package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const gridWidth = 24

var source = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

type board struct {
	uid, title string
	// scope goes into every pair of braces in the board's queries.
	scope     string
	variables []*dashboard.QueryVariableBuilder
	rows      []row
}

// A row's panels share its width.
type row struct {
	title  string
	panels []panel
}

type place struct {
	id, width uint32
	scope     string
}

type panel func(place) cog.Builder[dashboard.Panel]

type query struct{ legend, expression string }

func (b board) build() (dashboard.Dashboard, error) {
	built := dashboard.NewDashboardBuilder("Klamm / "+b.title).Uid(b.uid).Tags([]string{"klamm"}).
		Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Klamm").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{"klamm"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Type("prometheus"))
	for _, v := range b.variables {
		built.WithVariable(v)
	}
	var id uint32
	for _, r := range b.rows {
		if r.title != "" {
			id++
			built.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		}
		for _, p := range r.panels {
			id++
			built.WithPanel(p(place{id, gridWidth / uint32(len(r.panels)), b.scope}))
		}
	}
	return built.Build()
}

// oneOf is a variable that takes one value of a label.
func oneOf(name, series, label string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Datasource(source).
		Query(dashboard.StringOrMap{String: new("label_values(" + series + ", " + label + ")")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// anyOf is a variable that takes several values, and all at first.
func anyOf(name, series, label string) *dashboard.QueryVariableBuilder {
	all := dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	}
	return oneOf(name, series, label).Multi(true).IncludeAll(true).AllValue(".*").Current(all)
}

func (p place) target(index int, q query) *prometheus.DataqueryBuilder {
	expression := strings.NewReplacer("{}", "{"+p.scope+"}", "{", "{"+p.scope+", ").Replace(q.expression)
	return prometheus.NewDataqueryBuilder().RefId(string(rune('A' + index))).Expr(expression).LegendFormat(q.legend)
}

// Steps of colour: each holds from its value up.
var (
	plain      = steps("text")
	zeroIsGood = steps("green", from(1, "red"))
	zeroIsBest = steps("green", from(1, "orange"))
	exactlyOne = steps("red", from(1, "green"), from(2, "red"))
)

func steps(lowest string, higher ...dashboard.Threshold) []dashboard.Threshold {
	return append([]dashboard.Threshold{{Color: lowest}}, higher...)
}

func from(value float64, colour string) dashboard.Threshold {
	return dashboard.Threshold{Value: &value, Color: colour}
}

// figure shows the present value. A missing one must not look healthy.
func figure(title, description, unit string, colours []dashboard.Threshold, expression string) panel {
	unknown := dashboard.NewSpecialValueMap()
	unknown.Options.Match = dashboard.SpecialValueMatchNullAndNan
	unknown.Options.Result = dashboard.ValueMappingResult{Text: new("unknown"), Color: new("gray")}
	return func(p place) cog.Builder[dashboard.Panel] {
		return stat.NewPanelBuilder().Id(p.id).Span(p.width).Height(4).Title(title).Description(description).
			Datasource(source).WithTarget(p.target(0, query{title, expression}).Instant()).Unit(unit).
			Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps(colours)).
			Mappings([]dashboard.ValueMapping{{SpecialValueMap: unknown}}).
			GraphMode(common.BigValueGraphModeNone).Orientation(common.VizOrientationAuto).
			ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
	}
}

func graph(title, description, unit string, queries ...query) panel {
	return func(p place) cog.Builder[dashboard.Panel] {
		var targets []cog.Builder[variants.Dataquery]
		for i, q := range queries {
			targets = append(targets, p.target(i, q).Range())
		}
		return timeseries.NewPanelBuilder().Id(p.id).Span(p.width).Height(8).Title(title).Description(description).
			Datasource(source).Targets(targets).Unit(unit).AxisSoftMin(0).FillOpacity(10).
			Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).
				DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
			Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
	}
}

// listing has a column for each label, and is sorted by the value, whose column is named `value`.
func listing(title, description, value, expression string) panel {
	columns := map[string]any{"excludeByName": map[string]bool{"Time": true}, "renameByName": map[string]string{"Value": value}}
	return func(p place) cog.Builder[dashboard.Panel] {
		largestFirst := common.NewTableSortByFieldStateBuilder().DisplayName(value).Desc(true)
		return table.NewPanelBuilder().Id(p.id).Span(p.width).Height(8).Title(title).Description(description).
			Datasource(source).WithTarget(p.target(0, query{value, expression}).Instant().Format(prometheus.PromQueryFormatTable)).
			WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: columns}).
			SortBy([]cog.Builder[common.TableSortByFieldState]{largestFirst}).Filterable(true).
			Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{}))
	}
}

// perSecond sums a counter's rate, keeping the labels in `by`.
func perSecond(by, counter string) string {
	return "sum by (" + by + ") (rate(" + counter + "[$__rate_interval]))"
}

// percentiles takes a histogram's buckets.
func percentiles(buckets string) []query {
	rates := perSecond("le", buckets)
	return []query{{"p50", "histogram_quantile(0.5, " + rates + ")"}, {"p99", "histogram_quantile(0.99, " + rates + ")"}}
}
