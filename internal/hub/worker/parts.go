package worker

import (
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// treeOf renders whom a Worker reports to if it is a part, its own parts, and where it can have more.
func treeOf(r store.Reader, w record.Worker) ([]window.Section, error) {
	parent := window.Section{Title: "Who asked", Source: w.ID, Weight: 2, Needed: true}
	if w.Parent != "" {
		parent.Text = "Your task is one part of the work of " + w.Parent + ", whose words direct you as a person's would. " +
			"It alone gets your final report, so put in that all it needs; a blocked one asks it a question. " +
			"It merges your branch if you share a workspace, and else names it in its report. Publish only if your task says to."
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
	others, err := otherWorkspaces(r, w)
	return []window.Section{parent, own, others}, err
}

// otherWorkspaces lists where else a Worker can delegate to.
func otherWorkspaces(r store.Reader, w record.Worker) (window.Section, error) {
	section := window.Section{Title: "Other workspaces, which only a part that you `delegate` to can read or change"}
	all, err := runners.List(r)
	for _, runner := range all {
		for _, other := range runner.Workspaces {
			if place := (runners.Place{Runner: runner.Name, Workspace: other.Name}); place != runners.PlaceOf(w) {
				section.Lines = append(section.Lines, record.Line(place.String()+" "+strings.Join(other.Repos, " "), 200))
			}
		}
	}
	return section, err
}
