package app

import (
	"context"
	"errors"
	"log/slog"

	"earshot/internal/hub/access"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (h *Hub) wireApprovals(context.Context) error {
	h.runners.Sessions = append(h.runners.Sessions, approvals.Session(h.db))
	h.api.AddApprovals()
	h.background(func(ctx context.Context) { approvals.Run(ctx, h.db) })
	return nil
}

// answerApproval takes a verdict from a channel. Whoever gave it sees the error.
func (h *Hub) answerApproval(ctx context.Context, source, author, id string, approve bool) error {
	person, _ := h.people.Find(source, author)
	if !person.Approves() {
		return record.Refuse(record.ErrForbidden, `only an approver can answer this; the owner can give you role = "approver" under [people]`)
	}
	err := h.db.Write(ctx, func(tx *store.Tx) error {
		who := access.Principal{Name: person.Name, Scopes: []access.Scope{access.Approve}}
		_, err := approvals.Answer(tx, who, id, approvals.Verdict{Approve: approve})
		return err
	})
	if err != nil && !record.Refused(err) {
		slog.Error("could not store the answer to an approval", "approval", id, "error", err)
		return errors.New("the answer could not be stored; try again")
	}
	return err
}
