package chat

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestNoFieldDrivesTheTerminal(t *testing.T) {
	const bad = "a\x1b[2J\u009b\u202e\x07\rb"
	trigger := record.Trigger{ID: bad, ThreadID: bad, Author: bad, Summary: bad, Text: bad + "\n```\n" + bad}
	worker := record.Worker{ID: bad, Task: bad, State: bad, Problem: bad}
	overview := client.Overview{
		Status: api.Status{
			Version: bad, RouterModel: bad, Problem: bad, Workers: []record.Worker{worker}, Alerts: []outbox.Alert{{Trigger: trigger}},
			Jobs:    []record.Job{{ID: bad, Status: bad, Command: bad, Progress: bad}},
			Runners: []runners.Runner{{Info: link.Info{Name: bad, Sandbox: bad}}},
		},
		Approvals: []client.Approval{{ID: bad, Summary: bad}}, Blocked: []record.Worker{worker},
	}
	s, typed := Style{Width: 80}, editor{text: []rune(bad)}
	live, _ := panel{Status: overview.Status, approvals: overview.Approvals}.rows(s, 50, time.Now())
	input, _, _ := typed.rows(80, 5)
	shown := append(append(live, input...), s.Overview(overview), s.Diff(link.Patch{Diff: bad}))
	for _, trigger.Kind = range []record.Kind{record.KindMessage, record.KindReply, record.KindReport, record.KindNotice, record.KindCIFailed} {
		shown = append(shown, s.trigger(trigger, true))
	}
	for _, text := range shown {
		if text != record.Printable(text) {
			t.Errorf("%q can drive a terminal", text)
		}
	}
}

func TestProseWrapsAndCodeDoesNot(t *testing.T) {
	got := ansi.Strip(Style{Color: true, Width: 24}.markdown("- a **bold** point with `some code` in it\n```\nx := **p + a very long line of code\n```\nhttps://example.com/a-very-long-link-here"))
	want := "  - a bold point with\n    some code in it\n  ```\n  x := **p + a very long line of code\n  ```\n  https://example.com/a-very-long-link-here"
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestAnApprovalThatIsCutOffNeedsItsID(t *testing.T) {
	b := panel{approvals: []client.Approval{{ID: "apr_1", Summary: "POST /one\nPOST /two\nPOST /three"}}}
	for limit, want := range map[int]int{10: 1, 2: 0} {
		if rows, asked := b.rows(Style{Width: 80}, limit, time.Now()); len(asked) != want || len(rows) > limit {
			t.Errorf("in %d rows: %q offers %q", limit, rows, asked)
		}
	}
}

func TestWhatIsACommand(t *testing.T) {
	for line, want := range map[string]bool{"/stop wkr_1": true, "/own 1": false, "/etc/hosts is wrong": false, " /stop": false, "/stop\nthat": false, "": false} {
		if _, _, got := parseCommand(line); got != want {
			t.Errorf("%q: %t", line, got)
		}
	}
}

func TestEditing(t *testing.T) {
	for keys, want := range map[string]string{
		"one two|ctrl+w|three":          "one three",
		"日本|left|x|home|delete":         "x本",
		"one|enter|draft|up":            "one",
		"one|enter|draft|up|up|down":    "draft",
		"abc|ctrl+j|d|up|x|down|ctrl+u": "axbc\n",
		"/sta|tab":                      "/status ",
		"/a|tab":                        "/app",
	} {
		var e editor
		for key := range strings.SplitSeq(keys, "|") {
			switch {
			case key == "enter":
				e.take()
			case key == "tab":
				e.complete([]string{"/status", "/stop", "/apply", "/approve"})
			case !e.press(key):
				e.insert(key)
			}
		}
		if string(e.text) != want {
			t.Errorf("%s gave %q, want %q", keys, string(e.text), want)
		}
	}
}

func TestTheCursorStaysOnTheScreen(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	keys := strings.Split("left right up down home end backspace delete ctrl+w ctrl+k alt+b alt+f ctrl+j word 日本語 \t", " ")
	var e editor
	for range 3000 {
		if key := keys[random.IntN(len(keys))]; !e.press(key) {
			e.insert(key + " ")
		}
		width, limit := 4+random.IntN(20), 1+random.IntN(4)
		if rows, x, y := e.rows(width, limit); len(rows) > limit || y >= len(rows) || x >= width {
			t.Fatalf("%q at %d in %d by %d: %q, at %d, %d", string(e.text), e.cursor, width, limit, rows, x, y)
		}
	}
}

func TestAnIDOfTheWrongKindIsExplained(t *testing.T) {
	var c Chat
	job := record.JobPrefix.New()
	for want, err := range map[string]error{
		"/diff takes an ID that starts with wkr_":    c.patch(t.Context(), "/diff", job),
		"/apply takes an ID that starts with wkr_":   c.patch(t.Context(), "/apply", job),
		"/approve takes an ID that starts with apr_": c.answerApproval(t.Context(), "/approve", job, ""),
	} {
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnApplySaysWhatWasCommitted(t *testing.T) {
	for want, patch := range map[string]link.Patch{
		"Applied earshot/a to 0 files, without committing:":                 {Branch: "earshot/a"},
		"Applied the changes to 0 files, and committed up to 3f9c2a71b0de:": {Committed: "3f9c2a71b0de3f9c"},
	} {
		if got := Applied(patch); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
