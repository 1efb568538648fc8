package router

import (
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxSteps bounds the look-ups and corrections that one Trigger can cost.
const maxSteps = 12

// Conclude ends the turn once every Trigger has a decision. One that is left
// without gets a reminder, and then shows as undecided.
func (ro *Role) Conclude(tx *store.Tx, a agent.Agent, step window.Step) (agent.Next, error) {
	undecided, err := mailbox.Undecided(tx, a.ID)
	if err != nil {
		return agent.Next{}, err
	}
	if len(undecided) == 0 {
		return afterFailure(step), nil
	}
	if answersChat(step, undecided) {
		return agent.Next{}, replyInPlain(tx, step, undecided)
	}
	// A look-up or an error is reason enough to go on, and needs no reminder.
	busy := step.Has(window.GoOn)
	var next agent.Next
	var owed []string
	for _, e := range undecided {
		if e.Steps >= maxSteps || e.Reminded && !busy {
			err = leaveUndecided(tx, e, step.ID, "the Router gave no decision for it")
		} else {
			next.GoOn, owed = true, append(owed, e.ID)
			err = mailbox.Postpone(tx, e, !busy)
		}
		if err != nil {
			return next, err
		}
	}
	if next.GoOn && !busy {
		next.Reminder = "Call route now, with a decision for each of: " + strings.Join(owed[:min(len(owed), 8)], ", ")
		if len(owed) > 8 {
			next.Reminder += " and the others that are still undecided"
		}
	}
	return next, nil
}

const failureReminder = "A call failed, so what it was to do has not happened. Mend it or, if someone was told otherwise, " +
	"put that right with `post`. If nothing is needed, answer with no call."

// afterFailure gives the Router one more step when a call has failed and no Trigger is left to keep its turn going.
func afterFailure(step window.Step) agent.Next {
	if step.Reminded || !slices.ContainsFunc(step.Calls, func(c window.Call) bool { return c.IsError }) {
		return agent.Next{}
	}
	return agent.Next{GoOn: true, Reminder: failureReminder}
}

// answersChat reports whether plain text can only be meant for one local chat.
// Anywhere else, the model's thinking aloud would be posted in public.
func answersChat(step window.Step, undecided []mailbox.Entry) bool {
	return len(step.Calls) == 0 && strings.TrimSpace(step.Answer.Text) != "" &&
		!slices.ContainsFunc(undecided, func(e mailbox.Entry) bool {
			return e.Source != intake.LocalSource || e.ThreadID != undecided[0].ThreadID
		})
}

func replyInPlain(tx *store.Tx, step window.Step, answered []mailbox.Entry) error {
	exposed, err := agent.Exposed(tx, step.ID)
	if err != nil {
		return err
	}
	plain := decision{Action: "reply", Text: strings.TrimSpace(step.Answer.Text), exposed: exposed}
	if _, err := reply(tx, answered[len(answered)-1].Trigger, plain); err != nil {
		return err
	}
	return store.ForEach(answered, func(e mailbox.Entry) error {
		return mailbox.Decide(tx, e, record.Decision{Action: "reply", Step: step.ID})
	})
}

// GiveUp shows whatever the Router has read and not decided as undecided.
func (ro *Role) GiveUp(tx *store.Tx, a agent.Agent, cause string) error {
	undecided, err := mailbox.Undecided(tx, a.ID)
	if err != nil {
		return err
	}
	chat, err := store.LocalThread(tx, store.ChatKey)
	if err != nil {
		return err
	}
	// The owner is told in the chat. Whoever asked elsewhere hears of it there, but not why: that is not for a public place.
	told := map[string]bool{chat: true}
	return store.ForEach(undecided, func(e mailbox.Entry) error {
		if err := leaveUndecided(tx, e, "", cause); err != nil || told[e.ThreadID] || !e.Kind.IsRequest() {
			return err
		}
		told[e.ThreadID] = true
		return outbox.Notify(tx, e.Trigger, "I could not handle this. The owner can see why with `earshot status`.")
	})
}

func leaveUndecided(tx *store.Tx, e mailbox.Entry, stepID, cause string) error {
	if err := mailbox.Decide(tx, e, record.Decision{Action: record.Undecided, Step: stepID}); err != nil {
		return err
	}
	return outbox.TellOwner(tx, outbox.Unhandled, e.ID, "%s in %s is undecided: %s. Send it again if it still matters.",
		e.ID, e.ThreadID, cause)
}
