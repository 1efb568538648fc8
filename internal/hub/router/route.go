package router

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed route.md
var routeDescription string

type routing struct {
	Decisions []decision `json:"decisions"`
}

type decision struct {
	Trigger   string `json:"trigger" doc:"The trg_ ID."`
	Action    string `json:"action" enum:"reply start attach stop ignore"`
	Text      string `json:"text,omitempty" doc:"What to say in the Trigger's Thread. Required for reply."`
	Task      string `json:"task,omitempty" doc:"For start: the Worker's task."`
	Worker    string `json:"worker,omitempty" doc:"For attach and stop: the wkr_ ID."`
	Profile   string `json:"profile,omitempty" doc:"For start, if profiles are listed."`
	Workspace string `json:"workspace,omitempty" doc:"For start, if workspaces are listed."`
	From      string `json:"from,omitempty" doc:"For start: a branch, pull request (#12), wkr_ ID or thr_ ID."`
	FollowUp  bool   `json:"follow_up,omitempty" doc:"For start: wake me when it ends."`

	// exposed says that it was made with outside content in view, which may have shaped its words.
	exposed bool
	// code is what From names, unless that was refused as noCode.
	code   crew.From
	noCode error
	// share is [record.Worker.Share].
	share string
}

// route carries out each Trigger's decisions together or not at all, so a
// mistake about one Trigger holds up no other.
func (ro *Role) route(ctx context.Context, call *agent.Call, args routing) (agent.Result, error) {
	decisions, err := gather(ro.DB.Read(ctx), call.Step, args.Decisions)
	if err != nil {
		return agent.Result{}, err
	}
	groups := byTrigger(decisions)
	for _, group := range groups {
		for i := range group {
			d := &group[i]
			if d.code, d.noCode = ro.locate(ctx, call.Agent, *d); d.noCode != nil && !record.Refused(d.noCode) {
				return agent.Result{}, d.noCode
			}
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		undecided, err := mailbox.Undecided(tx, call.Agent.ID)
		if err != nil {
			return agent.Result{}, err
		}
		result := agent.Result{Turn: window.Rest}
		for _, group := range groups {
			var outcome string
			err := tx.Try(func() (err error) {
				outcome, err = ro.decide(tx, call, undecided, group)
				return err
			})
			if record.Refused(err) {
				outcome, result.IsError, result.Turn = "not carried out: "+err.Error(), true, window.GoOn
			} else if err != nil {
				return result, err
			}
			result.Text += fmt.Sprintf("%s: %s\n", record.Line(group[0].Trigger, 60), outcome)
		}
		return result, nil
	})
}

// locate finds the code that a decision names. It may ask the code host, so it comes before the write.
func (ro *Role) locate(ctx context.Context, a agent.Agent, d decision) (crew.From, error) {
	if d.From == "" || d.Action != "start" && d.Action != "attach" {
		return crew.From{}, nil
	}
	r := ro.DB.Read(ctx)
	t, err := store.Visible(r, a.Viewer, record.TriggerPrefix, d.Trigger, store.Trigger)
	if err != nil {
		return crew.From{}, err
	}
	thread, err := store.Thread(r, t.ThreadID)
	if err != nil {
		return crew.From{}, err
	}
	query := locate.Query{Name: d.From, Viewer: a.Viewer, Workspace: cmp.Or(t.Workspace, d.Workspace)}
	return locate.Find(ctx, ro.DB, ro.Hosts, query.In(thread))
}

// gather adds to a call's decisions those that the step's other calls of route
// make about the same Triggers. Some models give each decision a call of its own,
// and the first of those would otherwise close the Trigger to the rest.
func gather(r store.Reader, stepID string, own []decision) (all []decision, _ error) {
	step, err := agent.Step(r, stepID)
	for _, call := range step.Calls {
		var other routing
		if call.Request.Name == "route" && json.Unmarshal([]byte(call.Request.Arguments), &other) == nil {
			all = append(all, other.Decisions...)
		}
	}
	return append(slices.DeleteFunc(all, func(d decision) bool {
		return !slices.ContainsFunc(own, func(o decision) bool { return o.Trigger == d.Trigger })
	}), own...), err
}

func byTrigger(decisions []decision) [][]decision {
	var groups [][]decision
	for _, d := range decisions {
		i := slices.IndexFunc(groups, func(group []decision) bool { return group[0].Trigger == d.Trigger })
		if i < 0 {
			groups = append(groups, []decision{d})
		} else if !slices.Contains(groups[i], d) {
			groups[i] = append(groups[i], d)
		}
	}
	return groups
}

func (ro *Role) decide(tx *store.Tx, call *agent.Call, undecided []mailbox.Entry, group []decision) (string, error) {
	id := group[0].Trigger
	entries := slices.DeleteFunc(slices.Clone(undecided), func(e mailbox.Entry) bool { return e.ID != id })
	if len(entries) == 0 {
		if err := store.CheckKind(tx, call.Agent.Viewer, record.TriggerPrefix, id); err != nil {
			return "", err
		}
		return "nothing more to do; it was decided already, or needs no decision", nil
	}
	exposed, err := agent.Exposed(tx, call.Step)
	if err != nil {
		return "", err
	}
	group = slices.Clone(group) // the write may be tried again
	if err := shareOut(group); err != nil {
		return "", err
	}
	var outcomes []string
	var decided []record.Decision
	for _, d := range group {
		d.exposed = exposed
		done, err := ro.act(tx, call.Agent, entries[0].Trigger, d)
		if err != nil {
			return "", err
		}
		outcomes = append(outcomes, done.text)
		decided = append(decided, record.Decision{Action: done.action, Worker: done.worker, Step: call.Step})
	}
	// A Trigger that came back from a Worker can be in the mailbox twice.
	for _, e := range entries {
		if err := mailbox.Decide(tx, e, decided...); err != nil {
			return "", err
		}
		decided = nil
	}
	return strings.Join(outcomes, "; "), nil
}
