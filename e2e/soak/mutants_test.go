package soak

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/e2e/soak/check"
	"earshot/internal/testenv"
)

// A mutant is Earshot with one guard taken out of a file under internal/.
type mutant struct {
	name, file, guard, without string
	breaks                     check.Rule
}

var mutants = []mutant{
	{"a retry does not look for its comment", "hub/outbox/courier.go", `Retry: p.attempts > 1`, `Retry: false`, check.PostedOnce},
	{"a reply is tried only once", "hub/outbox/courier.go", `WHERE state = 'pending' GROUP BY`, `WHERE state = 'pending' AND attempts = 0 GROUP BY`, check.NothingStuck},
	{"intake knows no repeats", "hub/intake/intake.go", `store.Fingerprint("event", source, key)`, `record.TriggerPrefix.New()`, check.StoredOnce},
	{"intake does not redact", "hub/intake/intake.go", `:= scrubber.String(*text)`, `:= *text, []redact.Finding(nil)`, check.NoKeys},
	{"a decision is not recorded", "hub/router/route.go", `mailbox.Decide(tx, e, decided...)`, `mailbox.Decide(tx, e, decided[:0]...)`, check.DecidedOnce},
	{"a job's key is ignored", "hub/jobs/start.go", `if job, repeat, err = earlier(`, `req.Key += record.JobPrefix.New(); if job, repeat, err = earlier(`, check.RunOnce},
	{"a report may cite anything", "hub/worker/tools/report.go", `for _, id := range args.Cites {`, `for _, id := range args.Cites[:0] {`, check.CitesResolve},
}

// source returns the mutated file. It needs no compiler, so every run notices a
// guard that has moved.
func (m mutant) source(t *testing.T) (path, mutated string) {
	path = filepath.Join(testenv.Root(), "internal", m.file)
	text, err := os.ReadFile(path)
	if n := strings.Count(string(text), m.guard); err != nil || n != 1 {
		t.Fatalf("%s has %q %d times, not once (%v); point the mutant %q at the guard's new form", m.file, m.guard, n, err, m.name)
	}
	return path, strings.Replace(string(text), m.guard, m.without, 1)
}

func (m mutant) build(t *testing.T) string {
	path, mutated := m.source(t)
	dir := t.TempDir()
	overlay, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: filepath.Join(dir, "mutant.go")}})
	rig.WriteFiles(t, dir, map[string]string{"mutant.go": mutated, "overlay.json": string(overlay)})
	binary := filepath.Join(dir, "earshot")
	cmd := exec.Command("go", "build", "-overlay", filepath.Join(dir, "overlay.json"), "-ldflags=-s -w", "-o", binary, "./cmd/earshot")
	cmd.Dir = testenv.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build: %v\n%s", err, output)
	}
	return binary
}

func TestEachMutantsGuardIsStillThere(t *testing.T) {
	for _, m := range mutants {
		m.source(t)
	}
}

func TestTheCheckerCatchesMutants(t *testing.T) {
	if os.Getenv("EARSHOT_SOAK_MUTANTS") == "" {
		t.Skip("skipped: each mutant needs a build; set EARSHOT_SOAK_MUTANTS=1")
	}
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			verdict := newSoak(t, m.build(t)).run(40, 20*time.Second)
			for _, f := range verdict.Findings {
				if f.Rule == m.breaks {
					t.Logf("caught, with %d findings such as: %s: %s", len(verdict.Findings), f.Rule, f.Detail)
					return
				}
			}
			t.Errorf("the checker missed that this breaks %q; it found %v", m.breaks, verdict.Findings)
		})
	}
}
