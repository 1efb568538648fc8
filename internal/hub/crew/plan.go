package crew

import (
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A Worker that is told to plan first moves from [record.PlanWanted] to proposed
// with [Propose], and from there to agreed by [Decide] or by a person's plain yes.
// Code reads that yes, so no model can agree on a person's behalf.

// IsProposed is SQL on approvals a: it is the one that asks for agreement to its Worker's present plan.
const IsProposed = `EXISTS (SELECT 1 FROM workers w WHERE w.id = a.worker_id AND w.proposal = a.id)`

// SetPlan replaces a Worker's checklist.
func SetPlan(tx *store.Tx, w record.Worker, plan record.Plan) error {
	plan = slices.Clone(plan)
	for i := range plan {
		plan[i].Text = tx.Redact(plan[i].Text)
	}
	stored, _ := json.Marshal(plan) // It has only strings and flags.
	if err := tx.Exec(`UPDATE workers SET plan = $2 WHERE id = $1`, w.ID, string(stored)); err != nil {
		return err
	}
	return Announce(tx, w)
}

// Propose records that an approval asks for agreement to the plan, in place of any earlier one.
func Propose(tx *store.Tx, workerID, approvalID string) error {
	return tx.Exec(`UPDATE workers SET agreement = $2, proposal = $3, proposed = now_ms() WHERE id = $1`,
		workerID, record.PlanProposed, approvalID)
}

// Decide takes an approver's verdict on a proposal.
func Decide(tx *store.Tx, workerID, approvalID string, agreed bool) error {
	next := record.PlanWanted
	if agreed {
		next = record.PlanAgreed
	}
	return tx.Exec(`UPDATE workers SET agreement = $3, proposal = '' WHERE id = $1 AND proposal = $2`, workerID, approvalID, next)
}

// What a Worker is told beside a message that bears on its plan.
const (
	PlanFirst   = "Plan first: look around, then propose your steps with `plan`. Nothing is delivered until a person agrees."
	PlanAgreed  = "The plan is agreed. Carry it out."
	planPending = "This is no plain yes, so the plan is not agreed yet. Answer with a blocked report, or propose it anew with `plan`."
)

// heedPlan moves a Worker's agreement as a Trigger that it is given says, and returns what to tell it.
func heedPlan(tx *store.Tx, workerID string, t record.Trigger) (string, error) {
	if t.Kind != record.KindMessage && t.Kind != KindSchedule || t.Outside {
		return "", nil
	}
	var agreement record.Agreement
	var proposed int64
	err := store.Scan(tx, []any{&agreement, &proposed}, `SELECT agreement, proposed FROM workers WHERE id = $1`, workerID)
	switch {
	case err != nil:
		return "", err
	case agreement != record.PlanProposed:
		return wantPlanIf(tx, workerID, t.Text)
	// A yes from before the plan was shown is about something else.
	case t.Kind != record.KindMessage || t.SecondHand || t.Time.UnixMilli() < proposed || !isPlainYes(t.Text):
		return planPending, nil
	}
	return PlanAgreed, tx.Exec(`UPDATE workers SET agreement = $2, proposal = '' WHERE id = $1`, workerID, record.PlanAgreed)
}

// wantPlanIf holds back a Worker's deliveries if some words ask for a plan first, and returns what to tell it.
func wantPlanIf(tx *store.Tx, workerID, text string) (string, error) {
	if !asksForPlan(text) {
		return "", nil
	}
	wanted, err := tx.Changed(`UPDATE workers SET agreement = $2 WHERE id = $1 AND agreement IN ('', $3)`,
		workerID, record.PlanWanted, record.PlanAgreed)
	if !wanted {
		return "", err
	}
	return PlanFirst, err
}

var (
	planFirst = lazy.Regexp(`(?i)(\b(?:n[o']t|n’t|don.?t|no|never|without|skip)\b[^.,;:!?\n]{0,20})?\bplan(?: it| this| that)?[\s-]+first\b`)
	word      = lazy.Regexp(`[@+]?[\p{L}\p{N}][\p{L}\p{N}'’-]*|[^\s.,!:;*_]`)
)

func asksForPlan(text string) bool {
	return slices.ContainsFunc(planFirst().FindAllStringSubmatch(text, -1), func(match []string) bool { return match[1] == "" })
}

// isPlainYes holds for a message that says yes and nothing else. One with a
// condition or a question in it goes back to the Worker, which has to ask again.
func isPlainYes(text string) bool {
	const (
		yes    = " yes yep yeah ok okay sure agree agreed approve approved lgtm go proceed good fine great perfect do +1 👍 "
		filler = " ahead it that this the plan with to me i looks sounds is all and please thanks thank you for let's that's on "
	)
	agrees := false
	for _, w := range word().FindAllString(strings.ReplaceAll(strings.ToLower(text), "’", "'"), -1) {
		if strings.Contains(yes, " "+w+" ") {
			agrees = true
		} else if !strings.Contains(filler, " "+w+" ") && w[0] != '@' {
			return false
		}
	}
	return agrees
}
