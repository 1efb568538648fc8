package recall

import (
	"context"
	_ "embed"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed recall.md
var description string

type arguments struct {
	ID     string `json:"id"`
	Cursor string `json:"cursor,omitempty" doc:"From an earlier page, or line:N."`
	Grep   string `json:"grep,omitempty" doc:"Show only the lines that match this regular expression."`
}

// Tool is recall for the Router and for Workers.
func Tool(db *store.DB) agent.Tool {
	return agent.NewTool("recall", description, func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
		q := Query{ID: strings.TrimSpace(args.ID), Cursor: args.Cursor, Grep: args.Grep, Tokens: call.Room}
		result, err := Recall(db.Read(ctx), call.Agent.Viewer, q)
		if err != nil {
			return agent.Result{}, err
		}
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			// The record may have been forgotten since it was read.
			err := store.Check(tx, call.Agent.Viewer, q.ID)
			if err == nil && result.Outside {
				err = agent.Expose(tx, call.Agent.ID, call.Step)
			}
			answer := agent.Result{Text: result.String()}
			if record.AttachmentPrefix.Names(q.ID) && !strings.HasPrefix(q.Cursor, linksCursor) {
				answer.Pictures = []string{q.ID}
			}
			return answer, err
		})
	})
}
