// Writes the Grafana dashboards into the operator's chart: go run -C deploy/dashboards .
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

const folder = "../../charts/klamm-operator/files/dashboards"

var boards = []board{cluster, topics, groups, operator}

func main() {
	for _, b := range boards {
		text, err := b.json()
		if err == nil {
			err = os.WriteFile(b.path(), text, 0o644)
		}
		if err != nil {
			log.Fatalf("%s: %v", b.uid, err)
		}
	}
}

func (b board) path() string { return filepath.Join(folder, b.uid+".json") }

func (b board) json() ([]byte, error) {
	built, err := b.build()
	if err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(built, "", " ")
	return append(text, '\n'), err
}
