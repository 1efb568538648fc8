package router

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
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
	DeliverTo string `json:"deliver_to,omitempty" doc:"For start: a place for its report, if one was asked for."`
	FollowUp  bool   `json:"follow_up,omitempty" doc:"For start: wake me when it ends."`

	// exposed says that it was made with outside content in view, which may have shaped its words.
	exposed bool
	// code is what From names, unless that was refused as noCode.
	code   crew.From
	noCode error
	// delivery is DeliverTo, once that is found and allowed.
	delivery outbox.Delivery
	// share is [record.Worker.Share].
	share string
}

// route carries out each Trigger's decisions together or not at all, so a
// mistake about one Trigger holds up no other.
func (ro *Role) route(ctx context.Context, call *agent.Call, args routing) (agent.Result, error) {
	step, err := agent.Step(ro.DB.Read(ctx), call.Step)
	if err != nil {
		return agent.Result{}, err
	}
	if err := checkStep(step, args); err != nil {
		return agent.Result{}, err
	}
	groups := byTrigger(gather(step, args.Decisions))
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

// checkStep refuses words that were written before the failure of a call beside them was known.
// "I will tell you when it merges" must not go out when the watch was refused.
func checkStep(step window.Step, args routing) error {
	if len(args.Decisions) == 0 {
		return record.Invalid("nothing was done, as there are no decisions; give one for each new Trigger")
	}
	failed := slices.IndexFunc(step.Calls, func(c window.Call) bool { return c.IsError && c.Request.Name != "route" })
	if failed >= 0 && slices.ContainsFunc(args.Decisions, func(d decision) bool { return d.Text != "" }) {
		return record.Conflict("not carried out: %s failed in this step, so your words may not be true; decide again",
			record.Line(step.Calls[failed].Request.Name, 64))
	}
	return nil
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
func gather(step window.Step, own []decision) (all []decision) {
	for _, call := range step.Calls {
		if call.Request.Name != "route" {
			continue
		}
		if other, err := agent.ArgumentsOf[routing](call.Request); err == nil {
			all = append(all, other.Decisions...)
		}
	}
	return append(slices.DeleteFunc(all, func(d decision) bool {
		return !slices.ContainsFunc(own, func(o decision) bool { return o.Trigger == d.Trigger })
	}), own...)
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
		return notOpen(tx, call, group)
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
		if d.delivery, err = ro.deliveryFor(tx, call, entries[0].Trigger, d); err != nil {
			return "", err
		}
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

// notOpen answers decisions about a Trigger that waits for none. Only one that asks for nothing is no error.
func notOpen(r store.Reader, call *agent.Call, group []decision) (string, error) {
	id := group[0].Trigger
	if err := store.CheckKind(r, call.Agent.Viewer, record.TriggerPrefix, id); err != nil {
		return "", err
	}
	earlier, err := mailbox.Decisions(r, id)
	switch {
	case err != nil:
		return "", err
	case slices.ContainsFunc(earlier, func(d record.Decision) bool { return d.Step == call.Step }):
		return "carried out with your call before this one", nil
	case !slices.ContainsFunc(group, func(d decision) bool { return d.Action != "ignore" || d.Text != "" }):
		return "ignored", nil
	}
	why := "it is not yours to decide"
	if len(earlier) > 0 {
		why = "it was decided already"
	}
	return "", record.Conflict("%s. Decide only Triggers under \"New\": put a start, attach or stop on the one that asks for it, "+
		"and use `post` to speak in another Thread", why)
}
