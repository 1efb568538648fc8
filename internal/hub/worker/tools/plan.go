package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"unicode/utf8"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A whole plan fits in the question that asks for agreement to it.
const maxPlanSteps, maxPlanStep = 15, 240

type planArgs struct {
	Steps []planLine `json:"steps" doc:"One line each. Begin a finished one with [x]."`
}

type planLine string

// UnmarshalJSON also takes a step as an object, which other agents' tools have taught models to send.
func (l *planLine) UnmarshalJSON(data []byte) error {
	var step struct {
		Text, Step, Content, Title, Status string
		Done                               bool
	}
	if data[0] != '{' || json.Unmarshal(data, &step) != nil {
		return json.Unmarshal(data, (*string)(l))
	}
	done := step.Done || step.Status == "done" || step.Status == "completed"
	*l = planLine(record.PlanStep{Text: cmp.Or(step.Text, step.Step, step.Content, step.Title), Done: done}.String())
	return nil
}

var checkbox = lazy.Regexp(`^(?:[-*] )?\[([ xX]?)\]`)

func (args planArgs) parse() (plan record.Plan, _ error) {
	if len(args.Steps) == 0 || len(args.Steps) > maxPlanSteps {
		return nil, record.Invalid("a plan has 1 to %d steps, and this has %d; call plan again", maxPlanSteps, len(args.Steps))
	}
	for i, line := range args.Steps {
		step := record.PlanStep{Text: strings.TrimSpace(string(line))}
		if box := checkbox().FindStringSubmatch(step.Text); box != nil {
			step.Text, step.Done = step.Text[len(box[0]):], strings.EqualFold(box[1], "x")
		}
		step.Text = strings.Join(strings.Fields(record.Printable(step.Text)), " ")
		if size := utf8.RuneCountInString(step.Text); size == 0 || size > maxPlanStep {
			return nil, record.Invalid("step %d has %d characters; give each 1 to %d, and call plan again", i+1, size, maxPlanStep)
		}
		plan = append(plan, step)
	}
	return plan, nil
}

func (s *Set) plan(ctx context.Context, call *agent.Call, args planArgs) (agent.Result, error) {
	plan, err := args.parse()
	if err != nil {
		return agent.Result{}, err
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		w, err := crew.Get(tx, s.Worker.ID)
		if err != nil {
			return agent.Result{}, err
		}
		if err := crew.SetPlan(tx, w, plan); err != nil || !w.Agreement.Awaited() {
			return agent.Result{Text: "Noted."}, err
		}
		return propose(tx, w, call.ID, plan)
	})
}

// propose shows the plan where the Worker was asked, and leaves it blocked until a person answers.
func propose(tx *store.Tx, w record.Worker, callID string, plan record.Plan) (agent.Result, error) {
	asked, err := approvals.Request(tx, approvals.Ask{
		Kind: approvals.Plan, Worker: w.ID, Fingerprint: callID, Summary: fmt.Sprintf("Let %s carry out this plan:\n%s", w.ID, plan),
	})
	if err != nil {
		return agent.Result{}, err
	}
	if err := crew.Propose(tx, w.ID, asked.ID); err != nil {
		return agent.Result{}, err
	}
	posted, err := crew.Finish(tx, w, crew.Ending{
		State: record.WorkerBlocked, Cites: []string{w.Origin},
		Text: fmt.Sprintf("Here is my plan. Nothing is delivered until you agree.\n\n%s\n\nReply \"go ahead\", or say what to change.", plan),
	})
	return agent.Result{Text: "Proposed as " + posted.ID + ". A person's answer will wake you.", Turn: window.End}, err
}

var errNotAgreed = record.Forbidden("a person wants to agree to your plan first, and has not yet; propose it with `plan`")

// checkAgreed refuses a delivery while a plan awaits agreement. It reads the Worker
// afresh, as the wish for a plan may have come during this step.
func (s *Set) checkAgreed(r store.Reader) error {
	w, err := crew.Get(r, s.Worker.ID)
	if err != nil {
		return err
	}
	if w.Agreement.Awaited() {
		return errNotAgreed
	}
	return s.AwaitPlanAbove(r)
}

// AwaitPlanAbove holds up a part, at no cost, for as long as a person wants to agree to the plan of the work that it is part of.
func (s *Set) AwaitPlanAbove(r store.Reader) error {
	above, err := crew.PlanAbove(r, s.Worker)
	if err != nil || above == "" {
		return err
	}
	return &agent.Wait{For: mailbox.ForPlan, Problem: "it waits for a person to agree to the plan of " + above, Routine: true}
}
