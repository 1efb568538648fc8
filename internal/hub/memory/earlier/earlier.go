// Package earlier tells a Worker of earlier work on the same failing tests and files.
//
// Intake stores which tests each Trigger reports as failed, [Tackle] which a Worker is
// started on, and [AddReported] which it met. [Section] reads those and the files that
// Workers have changed, as of the Worker's start, so it tells the same after a spill.
// Every look-up is by an index and has a limit. No model is called.
package earlier

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// How much a section names.
const maxTestLines, maxFileLines, maxNames, maxThreads, maxWorkers = 2, 2, 3, 3, 2

// Section has what a viewer may see of the work before a Worker's. It is empty if there was none.
func Section(r store.Reader, viewer store.Viewer, w record.Worker) (window.Section, error) {
	section := window.Section{Title: "Earlier work on the same tests and files", More: "and more; search finds it", Weight: 3, Needed: true}
	s, err := startOf(r, viewer, w)
	if err != nil {
		return section, err
	}
	tests, err := s.testLines()
	if err != nil {
		return section, err
	}
	files, err := s.fileLines()
	section.Lines = append(tests, files...)
	return section, err
}

// A group is the tests or files that have one history.
type group struct {
	names []string
	// failures says where else they failed.
	failures string
	workers  []string
}

// join adds a name to the group with its history, or begins one if there are not so many yet.
func join(groups []group, most int, name string, history group) []group {
	i := slices.IndexFunc(groups, func(g group) bool { return g.failures == history.failures && slices.Equal(g.workers, history.workers) })
	switch {
	case history.failures == "" && len(history.workers) == 0, i < 0 && len(groups) == most:
	case i < 0:
		history.names = []string{name}
		groups = append(groups, history)
	case !slices.Contains(groups[i].names, name):
		groups[i].names = append(groups[i].names, name)
	}
	return groups
}

// lines gives each Worker a line of its own, so that a small window can keep some.
func (s *start) lines(groups []group, did string) (lines []string, _ error) {
	for _, g := range groups {
		names := firstOf(g.names, maxNames)
		if g.failures != "" {
			lines = append(lines, names+" failed before, "+g.failures)
		}
		for i, id := range g.workers[:min(len(g.workers), maxWorkers)] {
			outcome, err := s.outcome(id)
			if err != nil {
				return nil, err
			}
			if i > 0 && len(g.names) > 1 {
				names = firstOf(g.names, 1)
			}
			lines = append(lines, id+" "+did+" "+names+outcome)
		}
	}
	return lines, nil
}

// outcome says once how a Worker ended. Of one that has read outside content it gives no words.
func (s *start) outcome(id string) (string, error) {
	if slices.Contains(s.described, id) {
		return "", nil
	}
	s.described = append(s.described, id)
	w, err := crew.Get(s.r, id)
	if err != nil {
		return "", err
	}
	if w.State.Live() {
		return "; it is still at work", nil
	}
	text := fmt.Sprintf("; %s, %s", w.State, w.Updated.Format(day))
	report, err := crew.ReportOf(s.r, id)
	switch {
	case err != nil || report.ID == "" || report.Forgotten:
		return text, err
	case w.Outside || report.SecondHand:
		return text + ", " + report.ID + " (" + window.SecondHand + ")", nil
	}
	first, _, _ := strings.Cut(strings.TrimSpace(report.Text), "\n")
	return fmt.Sprintf("%s, %s: %q", text, report.ID, record.Line(first, 120)), nil
}

const day = "2006-01-02"

func firstOf(all []string, most int) string {
	if len(all) <= most {
		return strings.Join(all, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:most], ", "), len(all)-most)
}
