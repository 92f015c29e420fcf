package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

func TestTheChartHoldsWhatThisWrites(t *testing.T) {
	for _, b := range boards {
		if written, err := b.json(); err != nil || !bytes.Equal(written, shipped(t, b)) {
			t.Errorf("%s is out of date (%v): go run -C deploy/dashboards .", b.path(), err)
		}
	}
}

func TestTheShippedFilesFitGrafanasSchema(t *testing.T) {
	for _, b := range boards {
		if err := check(shipped(t, b)); err != nil {
			t.Errorf("%s: %v", b.uid, err)
		}
	}
}

func TestTheSchemaRefusesAMisspeltField(t *testing.T) {
	for _, field := range []string{`"templating"`, `"gridPos"`, `"expr"`, `"graphMode"`, `"showLegend"`} {
		if check(bytes.Replace(shipped(t, cluster), []byte(field), []byte(`"misspelt"`), 1)) == nil {
			t.Errorf("it passes without %s", field)
		}
	}
}

func TestRowsFillTheGrid(t *testing.T) {
	for _, b := range boards {
		for _, r := range b.rows {
			if gridWidth%len(r.panels) != 0 {
				t.Errorf("%s: %d panels cannot share row %q evenly", b.uid, len(r.panels), r.title)
			}
		}
	}
}

func check(text []byte) error {
	runtime := cog.NewRuntime()
	runtime.RegisterPanelcfgVariant(stat.VariantConfig())
	runtime.RegisterPanelcfgVariant(table.VariantConfig())
	runtime.RegisterPanelcfgVariant(timeseries.VariantConfig())
	var read dashboard.Dashboard
	// A dashboard's schema leaves its queries to their data source's.
	var raw struct {
		Panels []struct{ Targets []json.RawMessage }
	}
	faults := []error{strictly(new(dashboard.Dashboard), text), json.Unmarshal(text, &read), read.Validate(), json.Unmarshal(text, &raw)}
	for _, p := range raw.Panels {
		for _, target := range p.Targets {
			faults = append(faults, strictly(new(prometheus.Dataquery), target))
		}
	}
	return errors.Join(faults...)
}

// The SDK's strict readers report success as an empty list of errors.
func strictly(value interface{ UnmarshalJSONStrict([]byte) error }, text []byte) error {
	err := value.UnmarshalJSONStrict(text)
	if faults, isList := errors.AsType[cog.BuildErrors](err); isList && len(faults) == 0 {
		return nil
	}
	return err
}

func shipped(t *testing.T, b board) []byte {
	text, err := os.ReadFile(b.path())
	if err != nil {
		t.Fatalf("cannot read %s: %v", b.path(), err)
	}
	return text
}
