package agent

import (
	"context"
	"unicode/utf8"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// NeedApproval comes before something that the hub itself does for an agent. It
// returns nil if the agent is not marked, or if a person has approved this very
// action; the call then spends the approval with a result that is no error.
// Otherwise it asks, and returns a refusal that tells the model what to do.
//
// The action is a sentence for the approver, with all that they would care about:
// where, and the whole text. It must be the same each time the call is made.
func (c *Call) NeedApproval(ctx context.Context, action string) error {
	if exposed, err := Exposed(c.holder.DB.Read(ctx), c.Step); !exposed || err != nil {
		return err
	}
	if utf8.RuneCountInString(action) > approvals.MaxSummary {
		return record.Invalid("not done: you have read outside content, so it needs approval, and it is too long to show to an approver; "+
			"keep it under %d characters", approvals.MaxSummary-300)
	}
	ask := approvals.Ask{Fingerprint: c.Agent.ID + " " + action, Summary: action}
	var asked approvals.Approval
	err := c.Write(ctx, func(tx *store.Tx) (err error) {
		if ask.Worker, ask.Trigger, err = c.asker(tx); err != nil {
			return err
		}
		asked, err = approvals.Request(tx, ask)
		return err
	})
	switch {
	case err != nil:
		return err
	case asked.State == approvals.Approved:
		c.approved = &ask
		return nil
	case asked.State == approvals.Denied:
		return record.Forbidden("not done: a person denied it (%s). Do not look for a way around; say that it was denied", asked.ID)
	}
	next := "`wait` for the answer"
	if !c.Agent.IsWorker() {
		next = "Decide your Triggers now, as the answer will come as a new one"
	}
	return record.Forbidden("not done yet: you have read outside content, so it waits for approval as %s. "+
		"%s. If that is yes, make exactly the same call again", asked.ID, next)
}

// asker returns the Worker that calls or, for a Router, the latest Trigger that it is dealing with.
func (c *Call) asker(r store.Reader) (worker, trigger string, _ error) {
	if c.Agent.IsWorker() {
		return c.Agent.ID, "", nil
	}
	undecided, err := mailbox.Undecided(r, c.Agent.ID)
	if err != nil {
		return "", "", err
	}
	if len(undecided) > 0 {
		return "", undecided[len(undecided)-1].ID, nil
	}
	decided, err := mailbox.Subjects(r, c.Agent.ID, c.Step)
	if err != nil {
		return "", "", err
	}
	if len(decided) == 0 {
		return "", "", record.Forbidden("not done: you have read outside content, and no Trigger asks for it")
	}
	return "", decided[0], nil
}

// spendApproval comes with the result, so an approval outlasts a wait, a crash and a refusal by the other side.
func (c *Call) spendApproval(tx *store.Tx, result Result) error {
	if c.approved == nil || result.IsError {
		return nil
	}
	_, err := approvals.Use(tx, c.approved.Worker, c.approved.Fingerprint)
	return err
}
