package intake

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// This file has what labels, assignments and requests for a review mean to the gate.

// fitsItem reports whether a rule's conditions on label and assignee hold. An event that adds or removes
// one is about that one alone, or the rule for one label would fire again at each later one.
func (in *Intake) fitsItem(rule config.GateRule, a arrival) bool {
	labels, assignees, change := a.Thread.Labels, a.Thread.Assignees, a.Change
	switch {
	case rule.Label == nil && rule.Assignee == nil:
		return true
	case !raises(rule) && rule.Kind == nil:
		change = channel.ItemChange{} // It quiets all that happens to such an item.
	case raises(rule) && change.Removed && !slices.Contains(config.Patterns(rule.Kind), string(a.Kind)):
		return false
	case rule.Kind == nil && (rule.Label == nil || change.Label == "") && (rule.Assignee == nil || change.Assignee == ""):
		return false
	}
	if change.Label != "" {
		labels = []string{change.Label}
	}
	if change.Assignee != "" {
		assignees = []string{change.Assignee}
	}
	var names []string
	for _, login := range assignees {
		person, _ := in.People.Find(a.Source, login)
		names = append(names, login, person.Name)
	}
	return fits(rule.Label, labels...) && fits(rule.Assignee, names...)
}

// named returns an event's change as a task names it: with all that the item has, where it has no label or assignee of its own.
func (a arrival) named() channel.ItemChange {
	change := a.Change
	change.Label = cmp.Or(change.Label, strings.Join(a.Thread.Labels, ", "))
	change.Assignee = cmp.Or(change.Assignee, strings.Join(a.Thread.Assignees, ", "))
	return change
}

// underWay reports whether a Thread's owner is at work on what a change asks for, as when a label is followed by an assignment.
func underWay(r store.Reader, a arrival, thread record.Thread) (bool, error) {
	if a.Change.Task == "" || thread.Owner == "" {
		return false, nil
	}
	w, err := crew.Get(r, thread.Owner)
	return w.State.Live() && w.Task == a.Change.Task, err
}

// startChange sets a Worker to what a change asks for.
func (in *Intake) startChange(tx *store.Tx, a arrival, thread record.Thread, t record.Trigger) error {
	return in.start(tx, thread, crew.Order{Origin: t, Task: a.Change.Task, SecondHand: t.SecondHand}, "request", string(t.Kind))
}
