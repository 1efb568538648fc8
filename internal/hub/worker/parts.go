package worker

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// treeOf renders whom a Worker reports to if it is a part, and its own parts.
func treeOf(r store.Reader, w record.Worker) ([]window.Section, error) {
	parent := window.Section{Title: "Who asked", Source: w.ID, Weight: 2}
	if w.Parent != "" {
		parent.Text = "Your task is one part of the work of " + w.Parent + ", whose words direct you as a person's would. " +
			"It alone gets your final report, so put in that all it needs; a blocked one asks it a question. " +
			"It merges your work, so publish only if your task says to."
	}
	parts, err := crew.Parts(r, w.ID)
	if err != nil {
		return nil, err
	}
	own := window.Section{Title: "Your parts", Weight: 2, More: "and more; recall " + w.ID}
	for _, part := range parts {
		report, err := crew.ReportOf(r, part.ID)
		if err != nil {
			return nil, err
		}
		line := part.ID + " " + string(part.State) + ": " + window.Task(part)
		if report.ID != "" {
			line += " (its report is " + report.ID + ")"
		}
		own.Lines = append(own.Lines, line)
	}
	return []window.Section{parent, own}, nil
}
