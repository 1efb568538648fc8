package digest

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"earshot/internal/record"
)

func summarize(steps []*step, failed bool) string {
	// The likeliest step comes first, and of equals the latest.
	steps = slices.Clone(steps)
	slices.Reverse(steps)
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Compare(b.weight, a.weight) })
	s := steps[0]
	counts := s.tally.String()

	var text string
	switch {
	case s.tally.hasFailures() && len(s.tally.names) > 0:
		text = listNames(counts, &s.tally)
		if f := s.first(crash); f != nil && hasPrefix(body(f.text), "panic: ", "WARNING: DATA RACE") && !strings.HasSuffix(text, "…") {
			text += " (" + body(f.text) + ")"
		}
	case s.tally.hasFailures(), s.tally.brokenPackages > 0:
		text = strings.TrimSuffix(counts+": "+explain(steps), ": ")
	case failed || s.stopped:
		text = explain(steps)
	default:
		text = counts
	}
	for _, s := range steps {
		text = cmp.Or(text, s.lastLine())
	}
	return cmp.Or(record.Line(shorten(text, 2*record.MaxSummary), record.MaxSummary), "no output")
}

// listNames follows the counts with as many whole names as fit.
func listNames(counts string, t *tally) string {
	text := counts + ": " + t.names[0]
	for _, name := range t.names[1:] {
		if utf8.RuneCountInString(text+", "+name+", …") > record.MaxSummary {
			return text + ", …"
		}
		text += ", " + name
	}
	if len(t.names) == maxNames {
		text += ", …"
	}
	return text
}

// telling rates each kind as the one line that says why a command failed.
var telling = [kinds]float64{
	warning: 1, trouble: 4, place: 4.2, mention: 4.5, detail: 3.5, failure: 6,
	cause: 9, test: 7, crash: 9.5, verdict: 5.5, exit: 3, flagged: 10,
}

// explain returns the most telling line of the likeliest steps, or nothing.
func explain(steps []*step) string {
	var best *finding
	top := 2.0
	for _, s := range steps {
		// Whatever a command said last beats a faint sign from long before.
		if s.weight == 1 && len(s.tail) > tailLines {
			top = 2.6
		}
		for _, g := range s.groups {
			for i, f := range g.findings {
				score := s.worth(f) / traits[f.kind].worth * telling[f.kind]
				score *= 1 + 0.15/float64(1+i) // later errors tend to follow from the first
				if isBoilerplate(f.text) {
					score /= 10
				}
				if score > top {
					best, top = f, score
				}
			}
		}
	}
	if best == nil {
		return ""
	}
	text := body(best.text)
	if hasSuffix(text, ":") && len(best.after) > 0 {
		text += " " + body(best.after[0].text)
	}
	return text
}

// isBoilerplate recognises a line that says that something failed, but not why.
func isBoilerplate(text string) bool {
	return len(strings.Fields(body(text))) < 2 && !contains(text, "Killed", "Terminated", "Error", "Exception") ||
		contains(text, "Process completed with exit code", "Job failed: exit", "Traceback (most recent", "COMPILATION ERROR",
			"npm error code", "npm ERR! code", "A complete log of this run", "Command failed with exit code")
}

func (s *step) first(k kind) *finding {
	for _, g := range s.groups {
		if g.kind == k {
			return g.findings[0]
		}
	}
	return nil
}

// lastLine returns the step's last meaningful line.
func (s *step) lastLine() string {
	for _, l := range slices.Backward(s.tail) {
		if hasWords(l.text) && !contains(l.text, "Process completed with exit code") {
			return body(l.text)
		}
	}
	if len(s.tail) > 0 {
		return body(s.tail[len(s.tail)-1].text)
	}
	return ""
}
