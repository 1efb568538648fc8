package crew

import (
	"encoding/json"
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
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
	// A verdict is no small talk, so it ends any [Lull].
	err := tx.Exec(`UPDATE workers SET agreement = $3, proposal = '', resumed_from = '' WHERE id = $1 AND proposal = $2`,
		workerID, approvalID, next)
	if err != nil {
		return err
	}
	return mailbox.Hasten(tx, mailbox.ForPlan)
}

// PlanAbove returns the Worker that a part is at work for, at any height, whose plan has yet to be agreed. There may be none.
func PlanAbove(r store.Reader, part record.Worker) (string, error) {
	if part.Parent == "" {
		return "", nil
	}
	return store.Optional[string](r, `SELECT above.id FROM workers w JOIN workers above ON above.id IN (w.parent, w.root)
		WHERE w.id = $1 AND w.owes AND above.agreement IN ($2, $3) LIMIT 1`, part.ID, record.PlanWanted, record.PlanProposed)
}

// What a Worker is told beside a message that bears on its plan.
const (
	PlanFirst   = "Plan first: look around, then propose your steps with `plan`. Nothing is delivered until a person agrees."
	PlanAgreed  = "The plan is agreed. Carry it out."
	planPending = "This is no plain yes, so the plan is not agreed yet. If it needs an answer, give one in a blocked report, " +
		"or propose the plan anew with `plan`."
	partsHeld = " Your parts are held until then, and go on by themselves."
)

// heedPlan moves a Worker's agreement as a Trigger that it is given says, and returns what to tell it.
func heedPlan(tx *store.Tx, workerID string, t record.Trigger) (string, error) {
	if !t.Kind.IsRequest() && t.Kind != KindSchedule || t.Outside {
		return "", nil
	}
	text, err := store.Text(tx, t)
	if err != nil {
		return "", err
	}
	var agreement record.Agreement
	var proposal string
	var proposed int64
	err = store.Scan(tx, []any{&agreement, &proposal, &proposed}, `SELECT agreement, proposal, proposed FROM workers WHERE id = $1`, workerID)
	switch {
	case err != nil:
		return "", err
	case agreement != record.PlanProposed:
		return wantPlanIf(tx, workerID, text)
	// A yes from before the plan was shown is about something else.
	case t.Kind != record.KindMessage || t.SecondHand || t.Time.UnixMilli() < proposed || !IsPlainYes(text, t.Author):
		return planPending, nil
	}
	return PlanAgreed, Decide(tx, workerID, proposal, true)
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
	parts, err := AwaitedParts(tx, workerID)
	if len(parts) > 0 {
		return PlanFirst + partsHeld, err
	}
	return PlanFirst, err
}
