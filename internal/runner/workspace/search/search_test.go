package search_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/redact"
	"earshot/internal/runner/workspace/search"
)

// BenchmarkSearch searches Go's own sources, and gives its time as a multiple of grep's.
func BenchmarkSearch(b *testing.B) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	dir := filepath.Join(strings.TrimSpace(string(goroot)), "src")
	root, err := os.OpenRoot(dir)
	if err != nil {
		b.Fatal(err)
	}
	defer root.Close()
	open := func(root *os.Root, name string) (*os.File, fs.FileInfo, error) {
		file, err := root.Open(name)
		return file, nil, err
	}
	for name, pattern := range map[string]string{"word": "NewUnstartedServer", "either": "func .*Cookie|sanitizeOr", "no word": "[A-Z]{70}"} {
		b.Run(name, func(b *testing.B) {
			parsed, _ := search.ParsePattern(pattern)
			var ours, theirs time.Duration
			for b.Loop() {
				began := time.Now()
				_ = exec.Command("grep", "-rEnI", pattern, dir+"/").Run() // It fails if nothing matches.
				theirs, began = theirs+time.Since(began), time.Now()
				query := search.Query{Pattern: parsed, Root: root, Start: ".", Open: open, Scrubber: redact.New(), Room: 16 << 10}
				if _, err := search.Run(b.Context(), query); err != nil {
					b.Fatal(err)
				}
				ours += time.Since(began)
			}
			b.ReportMetric(float64(ours)/float64(theirs), "x-grep")
		})
	}
}
