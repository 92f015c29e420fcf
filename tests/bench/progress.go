package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// progress is what --resume keeps of a run that may take hours.
type progress struct {
	// Sizes tells a quick run's figures from a real one's.
	Sizes   string
	Results results
}

func saveProgress(path string, size sizes, all results) error {
	var content bytes.Buffer
	if err := gob.NewEncoder(&content).Encode(progress{fmt.Sprint(size), all}); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content.Bytes(), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func loadProgress(path string, size sizes) (results, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		// A file that cannot be written should fail now, not after the first stage.
		return results{}, saveProgress(path, size, results{})
	} else if err != nil {
		return nil, err
	}
	kept := progress{Results: results{}}
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(&kept); err != nil {
		return nil, fmt.Errorf("%s was not written by --resume: %w", path, err)
	}
	if kept.Sizes != fmt.Sprint(size) {
		return nil, fmt.Errorf("%s is from a run with another --quick or --runs", path)
	}
	return kept.Results, nil
}
