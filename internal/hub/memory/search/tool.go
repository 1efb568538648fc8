package search

import (
	"context"
	_ "embed"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
)

//go:embed search.md
var description string

const toolHits = 10

type arguments struct {
	Query  string `json:"query"`
	Thread string `json:"thread,omitempty"`
	Author string `json:"author,omitempty"`
	Since  string `json:"since,omitempty" doc:"A date, or an age such as 7d."`
	Until  string `json:"until,omitempty"`
}

// Tool is search for the Router and for Workers.
func (ix *Index) Tool() agent.Tool {
	return agent.NewTool("search", description, func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
		q := Query{Text: args.Query, Thread: args.Thread, Author: args.Author, Limit: toolHits, Step: call.Step}
		if err := q.Between(args.Since, args.Until); err != nil {
			return agent.Result{}, err
		}
		results, err := ix.Search(ctx, call.Agent.Viewer, q)
		return agent.Result{Text: results.render(call.Room)}, err
	})
}

func (r Results) render(tokens int) string {
	var lines []string
	if r.Degraded != "" {
		lines = append(lines, "These results may be incomplete.")
	}
	if len(r.Items) == 0 {
		lines = append(lines, "Nothing matches. Try other words, or fewer filters.")
	}
	for i, hit := range r.Items {
		line := "- " + hit.ID + " " + hit.Summary + " (" + strings.TrimPrefix(hit.ThreadID+", ", ", ") + hit.Time.Format("Mon 2006-01-02") + ")"
		if i > 0 && window.Tokens(strings.Join(append(lines, line), "\n")) > tokens {
			break
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}
