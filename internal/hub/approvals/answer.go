package approvals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Verdict is an approver's decision.
type Verdict struct {
	Approve bool
	// Scope defaults to [Approval.DefaultScope], or with Only to [link.Once].
	Scope link.Scope
	// Only leaves the like requests that the approval covers waiting.
	Only bool
}

// Answer decides an approval and the like requests that it shows, and returns it
// with those. The same verdict again changes nothing.
func Answer(tx *store.Tx, who access.Principal, id string, v Verdict) (Approval, error) {
	if err := who.Need(access.Approve); err != nil {
		return Approval{}, err
	}
	if err := expireDue(tx); err != nil {
		return Approval{}, err
	}
	a, err := alone(tx, id)
	if err != nil {
		return a, err
	}
	state, scope := Denied, link.Scope("")
	if v.Approve && v.Only {
		state, scope = Approved, cmp.Or(v.Scope, link.Once)
	} else if v.Approve {
		state, scope = Approved, cmp.Or(v.Scope, a.DefaultScope)
	}
	if a.State == state && a.Scope == scope {
		return a.seenBy(who), nil
	}
	if err := a.seenBy(who).accepts(scope); err != nil {
		return Approval{}, err
	}
	all := []Approval{a}
	switch {
	case v.Only:
	case scope == link.ForWorker || scope == link.Always:
		all, err = ofSameHost(tx, id)
	default:
		all, err = covered(tx, id)
	}
	if err != nil {
		return Approval{}, err
	}
	if err := decide(tx, all, who.Name, state, scope); err != nil {
		return Approval{}, err
	}
	a, err = alone(tx, id)
	return a.covering(all[:len(all)-1]).seenBy(who), err
}

func (a Approval) accepts(scope link.Scope) error {
	switch {
	case a.State == Expired:
		return record.Conflict("%s has expired; it is asked afresh if the request is made again", a.ID)
	case a.State != Pending:
		return record.Conflict("%s was already %s by %s", a.ID, a.State, a.AnsweredBy)
	case scope == "" || slices.Contains(a.Scopes, scope):
		return nil
	case scope == link.Always && a.Kind.Scoped() && a.ownRunner:
		return record.Forbidden("only the owner's token can allow a host for good; use the scope once or worker, or ask the owner")
	case scope == link.Always && a.Kind.Scoped():
		return record.Forbidden("only the user of the runner %q can allow a host for good, "+
			"by adding it to hosts under [runner] in the configuration on that machine; from here, use the scope once or worker", a.Runner)
	case scope == link.ForWorker || scope == link.Always:
		return record.Invalid("%s can be approved only once: wider scopes are for hosts, and the rest is for the configuration to allow", a.ID)
	}
	return record.Invalid("%q is not a scope; use once, worker or always", record.Line(string(scope), 40))
}

func decide(tx *store.Tx, all []Approval, by string, state State, scope link.Scope) error {
	if err := store.ResetRounds(tx, all[0].ThreadID); err != nil {
		return err
	}
	var ids []string
	for _, a := range all {
		ids = append(ids, a.ID)
		err := tx.Exec(`UPDATE approvals SET state = $2, scope = $3, answered_by = $4, undelivered = runner <> '',
			answered = now_ms(), expires = now_ms() + $5 WHERE id = $1`, a.ID, state, scope, by, answerLife.Milliseconds())
		if err != nil {
			return err
		}
		if err := announce(tx, a); err != nil {
			return err
		}
		// A runner's Worker is told once the runner has the answer, or its next try would only be held again.
		if a.State, a.AnsweredBy = state, by; a.Runner == "" {
			if err := tellOfAnswer(tx, a, false); err != nil {
				return err
			}
		}
	}
	return tellLocally(tx, all[0], fmt.Sprintf("%s %s %s%s.", by, state, strings.Join(ids, ", "), all[0].reach(scope)))
}

// expireDue ends the asks whose time is up or whose Worker cannot resume, those
// that were forgotten and so can no longer be shown, and plans that are settled or replaced.
func expireDue(tx *store.Tx) error {
	due, err := store.All(tx, scan, `SELECT `+columns+` FROM approvals a WHERE `+isDue+` ORDER BY a.seq`)
	if err != nil {
		return err
	}
	return store.ForEach(due, func(a Approval) error { return expire(tx, a) })
}

const isDue = `a.state = 'pending' AND (a.expires <= now_ms()
	OR EXISTS (SELECT 1 FROM workers w WHERE w.id = a.worker_id AND ` + crew.IsFinal + `)
	OR EXISTS (SELECT 1 FROM jobs j WHERE j.id = a.job_id AND j.forgotten)
	OR EXISTS (SELECT 1 FROM triggers t WHERE t.id = a.trigger_id AND t.forgotten)
	OR a.kind = '` + string(Plan) + `' AND NOT ` + crew.IsProposed + `)`

func expire(tx *store.Tx, a Approval) error {
	pending, err := tx.Changed(`UPDATE approvals SET state = 'expired' WHERE id = $1 AND state = 'pending'`, a.ID)
	if err != nil || !pending {
		return err
	}
	if err := announce(tx, a); err != nil {
		return err
	}
	a.State = Expired
	if a.Kind == Plan {
		return nil // a reply can still agree to it, or has
	}
	if a.Kind == link.AskJob {
		return nil // the end of a job that was held back is an event already
	}
	return tell(tx, a, record.Wake, "expired with no answer, so it was not done",
		"Say so in your report, or make the request again to ask afresh.")
}

// AnswerAs takes a person's verdict from a channel. Whoever gave it sees the error.
func AnswerAs(ctx context.Context, db *store.DB, person access.Person, id string, approve bool) error {
	if !person.Approves() {
		return record.Forbidden(`only an approver can answer this; the owner can give you role = "approver" under [people]`)
	}
	err := db.Write(ctx, func(tx *store.Tx) error {
		who := access.Principal{Name: person.Name, Scopes: []access.Scope{access.Approve}}
		_, err := Answer(tx, who, id, Verdict{Approve: approve})
		return err
	})
	if err != nil && !record.Refused(err) {
		slog.Error("could not store the answer to an approval", "approval", id, "error", err)
		return errors.New("the answer could not be stored; try again")
	}
	return err
}
