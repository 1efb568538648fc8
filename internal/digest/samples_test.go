package digest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/internal/record"
	"earshot/internal/testenv"
)

// A sample is a real CI log with the critical signals that occur in it, each
// as its accepted spellings.
type sample struct {
	name, log string
	signals   [][]string
}

func loadSamples(t *testing.T) []sample {
	logs, _ := filepath.Glob(filepath.Join(testenv.Samples(t, "ci-logs"), "*", "raw.log"))
	var samples []sample
	for _, path := range logs {
		dir := filepath.Dir(path)
		s := sample{name: filepath.Base(dir), log: readFile(t, path)}
		var truth struct {
			Signals []struct {
				Value, File, Importance string
				Aliases                 []string
			} `json:"required_signals"`
		}
		if err := json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "ground_truth.json"))), &truth); err != nil {
			t.Fatal(err)
		}
		text := visible(s.log)
		for _, signal := range truth.Signals {
			if signal.Value == "" {
				signal.Value = signal.File
			}
			if spellings := append(signal.Aliases, signal.Value); signal.Importance == "critical" && holds(text, spellings) {
				s.signals = append(s.signals, spellings)
			}
		}
		samples = append(samples, s)
	}
	return samples
}

func readFile(tb testing.TB, path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

var colour = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")

// visible drops colours and timestamps without the code under test.
func visible(log string) string {
	lines := strings.Split(colour.ReplaceAllString(log, ""), "\n")
	for i, l := range lines {
		if stamp, rest, ok := strings.Cut(l, "Z "); ok && len(stamp) == len("2006-01-02T15:04:05.0000000") {
			lines[i] = rest
		}
	}
	return strings.Join(lines, "\n")
}

func holds(text string, spellings []string) bool {
	return slices.ContainsFunc(spellings, func(s string) bool { return s != "" && strings.Contains(text, s) })
}

var unmark = strings.NewReplacer("##[error]", "", "##[group]", "", "##[endgroup]", "").Replace

func TestSamples(t *testing.T) {
	samples := loadSamples(t)
	numbers := regexp.MustCompile(`(?m)^\d+: `) // which would pass for an exit code
	excerpt := func(log string) string { return numbers.ReplaceAllString(read(t, log, true).Excerpt, "") }
	for _, method := range []struct {
		name     string
		unmarked bool
		percent  int
		excerpt  func(log string) string
	}{
		{"last 4 kB", false, 0, func(log string) string { return record.Tail(visible(log), record.MaxExcerpt) }},
		{"4 kB up to the first error marker", false, 0, func(log string) string {
			before, after, _ := strings.Cut(visible(log), errorMarker)
			rest, _, _ := strings.Cut(after, "\n")
			return record.Tail(before+errorMarker+rest, record.MaxExcerpt)
		}},
		{"digest", false, 93, excerpt},
		{"digest without markers", true, 93, excerpt},
	} {
		found, total := 0, 0
		for _, s := range samples {
			if method.unmarked {
				s.log = unmark(s.log)
			}
			text := method.excerpt(s.log)
			for _, spellings := range s.signals {
				if method.unmarked {
					spellings = strings.Split(unmark(strings.Join(spellings, "\x00")), "\x00")
				}
				if total++; holds(text, spellings) {
					found++
				} else if method.percent > 0 {
					t.Logf("%s misses in %s: %q", method.name, s.name, spellings)
				}
			}
		}
		t.Logf("%s: %d of %d", method.name, found, total)
		if total == 0 || found*100 < total*method.percent {
			t.Errorf("%s holds %d of %d critical signals, want %d%%", method.name, found, total, method.percent)
		}
	}
}
