package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func TestMain(m *testing.M) { rig.OwnStores(m) }

const (
	runnerConfig = "[runner]\nname = \"laptop\"\n"
	vaultName    = "GREETING"
	vaultValue   = "good morning to you"
	spooledLine  = "finished while Earshot was down"
)

// A recording is what one version said of its own data folder.
type recording struct {
	Exchanges []exchange `json:"exchanges"`
	// Spooled is a job that has ended, which only its spool knows yet.
	Spooled string `json:"spooled"`
}

// An exchange is a GET or, with a Body, a POST under an idempotency key.
type exchange struct {
	Path   string `json:"path"`
	Body   any    `json:"body,omitempty"`
	Key    string `json:"key,omitempty"`
	Status int    `json:"status"`
	// Answer is left out where only the status is promised.
	Answer any `json:"answer,omitempty"`
}

func (e exchange) ask(t *testing.T, api *rig.API) exchange {
	t.Helper()
	method, headers := http.MethodGet, []string(nil)
	if e.Body != nil {
		method, headers = http.MethodPost, []string{"Idempotency-Key", e.Key}
	}
	answer, err := api.Try(method, e.Path, e.Body, headers...)
	if err != nil {
		t.Fatal(err)
	}
	if e.Status, e.Answer = answer.Status, nil; answer.Decode(&e.Answer) != nil {
		e.Answer = string(answer.Body)
	}
	return e
}

func (r recording) holds(t *testing.T, api *rig.API) {
	t.Helper()
	for _, was := range r.Exchanges {
		if now := was.ask(t, api); now.Status != was.Status {
			t.Errorf("%s: status %d, was %d", was.Path, now.Status, was.Status)
		} else if change := changed(was.Answer, now.Answer); change != "" {
			t.Errorf("%s: %s", was.Path, change)
		}
	}
}

func TestEveryVersionsFolderOpensWhole(t *testing.T) {
	versions, _ := filepath.Glob(filepath.Join("testdata", "*", "answers.json"))
	if len(versions) == 0 {
		t.Fatal("testdata has no folder")
	}
	for _, path := range versions {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			t.Parallel()
			var then recording
			text, err := os.ReadFile(path)
			must(t, err)
			must(t, json.Unmarshal(text, &then))
			w := rig.New(t, rig.Options{Config: runnerConfig})
			must(t, os.CopyFS(w.Data, os.DirFS(filepath.Join(filepath.Dir(path), "data"))))
			must(t, os.Chmod(filepath.Join(w.Data, "vault.key"), 0o600))
			w.Up()

			job := w.AwaitJob(then.Spooled)
			if output := w.Output(job.ID); job.Status != record.JobDone || output != spooledLine+"\n" {
				t.Errorf("the spooled job is %+v, with the output %q", job, output)
			}
			w.AwaitTrigger(job.ThreadID, record.KindJobDone, job.ID)
			awaitCompression(t, w)
			then.holds(t, w.API)
			redact := w.Command("redact")
			redact.Stdin = strings.NewReader(vaultValue)
			if output, err := redact.CombinedOutput(); string(output) != "[redacted:"+vaultName+"]" {
				t.Errorf("the vault's value is not known: %v: %s", err, output)
			}
			if job := w.AwaitJob(w.StartJob("true")); job.Status != record.JobDone {
				t.Errorf("a new job is %+v", job)
			}
		})
	}
}

// moving names the fields that time, or a new record, changes. That cursors
// still work shows in the exchanges that use them.
var moving = []string{"updated", "trigger_count", "next", "next_cursor", "has_more"}

// changed describes the first loss from an answer. New fields, and new items at
// the end of a list, are no loss.
func changed(was, now any) string {
	switch was := was.(type) {
	case nil:
	case map[string]any:
		now, _ := now.(map[string]any)
		for name, value := range was {
			if change := changed(value, now[name]); change != "" && !slices.Contains(moving, name) {
				return name + ": " + change
			}
		}
	case []any:
		now, _ := now.([]any)
		if len(now) < len(was) {
			return fmt.Sprintf("%d items, were %d", len(now), len(was))
		}
		for i := range was {
			if change := changed(was[i], now[i]); change != "" {
				return fmt.Sprintf("item %d: %s", i, change)
			}
		}
	default:
		if was != now {
			return fmt.Sprintf("%v, was %v", now, was)
		}
	}
	return ""
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
