package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestProgressComesBackOnlyForTheSameSizes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "progress")
	for range 2 {
		if all, err := loadProgress(path, fullSize); err != nil || all == nil || len(all) > 0 {
			t.Fatalf("a new file gave %v, %v", all, err)
		}
	}
	saved := results{{"bulk", klamm}: {{1, 2, 3}, {4, 5, 6}}}
	if err := saveProgress(path, fullSize, saved); err != nil {
		t.Fatal(err)
	}
	if all, err := loadProgress(path, fullSize); err != nil || !reflect.DeepEqual(all, saved) {
		t.Fatalf("got %v, %v", all, err)
	}
	if _, err := loadProgress(path, quickSize); err == nil || !strings.Contains(err.Error(), "--quick") {
		t.Fatalf("other sizes gave %v", err)
	}
}

func TestAnotherFileIsRefusedAndKept(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "notes.md"), "# Notes\n"
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := loadProgress(path, fullSize)
	if left, _ := os.ReadFile(path); err == nil || string(left) != text {
		t.Fatalf("got %v, and left %q", err, left)
	}
}
