package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLogStaysBoundedAcrossRuns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "earshot.log")
	for run := range 20 {
		log := &logFile{path: path, limit: 100}
		for line := range 3 {
			fmt.Fprintf(log, "run %d line %d\n", run, line)
		}
		log.Close()
	}
	current, _ := os.ReadFile(path)
	earlier, _ := os.ReadFile(path + ".1")
	if len(current) > 100 || len(earlier) > 100 || len(earlier) == 0 || !strings.HasSuffix(string(current), "run 19 line 2\n") {
		t.Errorf("the log has %q, after %q", current, earlier)
	}
}
