package app

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"earshot/internal/testenv"
)

func TestTheFilesInTheGuideCompile(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "extending.md"))
	if err != nil {
		t.Fatal(err)
	}
	write := func(name string, text []byte) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, text, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	examples := regexp.MustCompile("(?s)`(internal/[\\w/]+\\.go)`:\n\n```go\n((?:// Package|package) .*?)```").FindAllSubmatch(page, -1)
	if len(examples) < 3 {
		t.Fatalf("found %d files", len(examples))
	}
	for _, example := range examples {
		place := string(example[1])
		overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{place: write("example.go", example[2])}})
		build := exec.CommandContext(t.Context(), "go", "build", "-overlay", write("overlay.json", overlay), "./"+filepath.Dir(place))
		build.Dir = testenv.Root()
		if output, err := build.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", place, err, output)
		}
	}
}
