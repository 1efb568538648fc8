package redact_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/internal/redact"
	"earshot/internal/testenv"
)

const linesPerAlarm = 20_000

// BenchmarkSourceStaysReadable counts the lines of source code, which holds no
// secrets, that the patterns change. EARSHOT_TEST_SOURCE adds folders to it.
func BenchmarkSourceStaysReadable(b *testing.B) {
	b.Run("go", func(b *testing.B) {
		root, err := exec.Command(testenv.Program(b, "go"), "env", "GOROOT").Output()
		if err != nil {
			b.Fatal(err)
		}
		countMaskedLines(b, filepath.Join(strings.TrimSpace(string(root)), "src"))
	})
	b.Run("javascript", func(b *testing.B) { countMaskedLines(b, filepath.Join(testenv.Root(), "e2e", "mcp", "node_modules")) })
	for _, dir := range filepath.SplitList(os.Getenv("EARSHOT_TEST_SOURCE")) {
		b.Run(filepath.Base(dir), func(b *testing.B) { countMaskedLines(b, dir) })
	}
}

func countMaskedLines(b *testing.B, dir string) {
	if _, err := os.Stat(dir); err != nil {
		testenv.Missing(b, dir)
	}
	var lines int
	var masked []string
	for b.Loop() {
		lines, masked = 0, nil
		for _, path := range sourceFiles(b, dir) {
			text, err := os.ReadFile(filepath.Join(dir, path))
			if err != nil {
				b.Fatal(err)
			}
			lines += bytes.Count(text, []byte("\n"))
			masked = append(masked, maskedLines(path, text)...)
		}
	}
	if lines == 0 {
		b.Fatalf("%s holds no source code", dir)
	}
	// A benchmark's own log is cut after ten lines.
	fmt.Printf("%d of %d lines masked\n", len(masked), lines)
	for _, line := range masked {
		fmt.Println("   ", line)
	}
	b.ReportMetric(float64(len(masked))*linesPerAlarm/float64(lines), "masked/20k-lines")
	if len(masked)*linesPerAlarm >= lines {
		b.Errorf("%d of %d lines are masked, want under one in %d", len(masked), lines, linesPerAlarm)
	}
}

func sourceFiles(b *testing.B, dir string) (paths []string) {
	source := regexp.MustCompile(`\.(go|[cm]?[jt]sx?|py|rb|rs|java|php|[chs]|sh)$`)
	test := regexp.MustCompile(`(^|/)(testdata|tests?|__tests__)/|_test\.go$|\.(test|spec)\.\w+$`)
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && source.MatchString(path) && !test.MatchString(path) {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		b.Fatal(err)
	}
	return paths
}

// maskedLines shows each changed line from just before its first change, and says
// if the file has a certain finding, which would keep it from jobs.
func maskedLines(path string, text []byte) (masked []string) {
	clean, found := redact.New().Bytes(text)
	if len(found) == 0 {
		return nil
	}
	if slices.ContainsFunc(found, func(f redact.Finding) bool { return f.Certain }) {
		path = "(certain) " + path
	}
	cleanLines := bytes.Split(clean, []byte("\n"))
	for i, line := range bytes.Split(text, []byte("\n")) {
		if bytes.Equal(line, cleanLines[i]) {
			continue
		}
		at := 0
		for at < len(line) && line[at] == cleanLines[i][at] {
			at++
		}
		masked = append(masked, fmt.Sprintf("%s:%d: %s", path, i+1, bytes.TrimSpace(line[max(at-50, 0):min(at+50, len(line))])))
	}
	return masked
}
