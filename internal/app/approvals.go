package app

import (
	"context"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
)

func (h *Hub) wireApprovals(context.Context) error {
	h.runners.Sessions = append(h.runners.Sessions, approvals.Session(h.db))
	h.api.AddApprovals()
	answering := channelNames(func(c channel.Definition) bool { return c.AnswersApprovals })
	h.background(func(ctx context.Context) { approvals.Run(ctx, h.db, answering...) })
	return nil
}

func (h *Hub) answerApproval(ctx context.Context, source, author, id string, approve bool) error {
	person, _ := h.people.Find(source, author)
	return approvals.AnswerAs(ctx, h.db, person, id, approve)
}
