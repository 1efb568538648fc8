package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"strings"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/record"
)

// functions is what templates may call.
func functions() template.FuncMap {
	return template.FuncMap{
		"linked": linked, "inline": inline, "markdown": markdown, "web": webAddress, "line": record.Line, "clip": clip,
		"words": words, "speaker": speaker, "tone": tone, "plural": plural, "count": count, "money": money,
		"size": window.Size, "ago": ago, "span": span, "took": took, "join": strings.Join,
		"mainArgument": mainArgument, "indent": indent, "firstCalls": firstCalls, "percent": percent[int], "fraction": percent[float64],
		"iso":    func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"static": func(name string) string { return "/ui/static/" + name + "?v=" + staticVersion() },
		"key":    rand.Text,
		"list":   func(items ...any) []any { return items },
		// dict names the arguments of a nested template.
		"dict": func(pairs ...any) map[any]any {
			named := map[any]any{}
			for i := 0; i+1 < len(pairs); i += 2 {
				named[pairs[i]] = pairs[i+1]
			}
			return named
		},
	}
}

// clip cuts a text to so many bytes, and marks the cut.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return record.Head(text, limit) + "…"
}

// words turns a name such as ci_failed into words.
func words(name any) string {
	spaced := strings.ReplaceAll(record.Line(fmt.Sprint(name), 60), "_", " ")
	if rest, ok := strings.CutPrefix(spaced, "ci "); ok {
		return "CI " + rest
	}
	if rest, ok := strings.CutPrefix(spaced, "pr "); ok {
		return "PR " + rest
	}
	return spaced
}

// speaker names an author. Only Earshot's own Triggers may speak for its agents.
func speaker(t record.Trigger) template.HTML {
	switch {
	case t.Source != outbox.Source:
		return template.HTML(template.HTMLEscapeString(record.Line(t.Sender(), 60)))
	case t.Author == outbox.Source || strings.HasPrefix(t.Author, mailbox.RouterRole):
		return "Earshot"
	}
	return linked(t.Author)
}

// tone is the colour of a state, kind or decision, as a class name.
func tone(name any) string {
	switch fmt.Sprint(name) {
	case "done", "job_done", "ci_passed", "allowed", "approved", "connected":
		return "good"
	case "failed", "job_failed", "job_timed_out", "ci_failed", "refused", "denied", "reply_failed", "rotate_key":
		return "bad"
	case "blocked", "paused", "pending", "asked", "away", "notice", "proposed", "outside":
		return "warn"
	case "running", "waiting", "queued", "report":
		return "busy"
	}
	return "plain"
}

func plural(n any, noun string) string {
	if fmt.Sprint(n) != "1" {
		noun += "s"
	}
	return count(n) + " " + noun
}

// count writes a whole number in groups of three digits.
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func money(dollars float64) string {
	if dollars > 0 && dollars < 0.01 {
		return fmt.Sprintf("$%.4f", dollars)
	}
	return fmt.Sprintf("$%.2f", dollars)
}

func span(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d, 0).Milliseconds())
	case d < 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return fmt.Sprintf("%d days", d/(24*time.Hour))
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < time.Minute:
		return "just now"
	case since < 2*time.Minute:
		return "1 min ago"
	default:
		return span(since) + " ago"
	}
}

// runTime returns when a job began and ended, or the present for either.
func runTime(job record.Job) (from, to time.Time) {
	if to = time.Now(); job.Ended != nil {
		to = *job.Ended
	}
	if job.Started == nil {
		return to, to
	}
	return *job.Started, to
}

func took(job record.Job) string {
	from, to := runTime(job)
	return span(to.Sub(from))
}

// percent returns part of whole, to two places.
func percent[N ~int | ~int64 | ~float64](part, whole N) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(int(float64(part)/float64(whole)*10000)) / 100
}
