package search

import (
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/memory/period"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed search.md
var description string

const toolHits = 10

type arguments struct {
	Query  string   `json:"query"`
	Also   []string `json:"also,omitempty" doc:"Other phrasings."`
	Thread string   `json:"thread,omitempty"`
	Author string   `json:"author,omitempty"`
	Since  string   `json:"since,omitempty" doc:"A date, or an age such as 7d."`
	Until  string   `json:"until,omitempty"`
	Cursor string   `json:"cursor,omitempty"`
}

// Tool is search for the Router and for Workers.
func (ix *Index) Tool() agent.Tool {
	return agent.NewTool("search", description, func(ctx context.Context, call *agent.Call, args arguments) (_ agent.Result, err error) {
		q := Query{Text: args.Query, Also: args.Also, Thread: args.Thread, Author: args.Author, Cursor: args.Cursor}
		q.Limit, q.Step = toolHits, call.Step
		if q.Period, err = period.Parse(args.Since, args.Until, time.Now()); err != nil {
			return agent.Result{}, err
		}
		results, err := ix.Search(ctx, call.Agent.Viewer, q)
		if err != nil {
			return agent.Result{}, err
		}
		text, err := results.render(ix.DB.Read(ctx), call.Room)
		return agent.Result{Text: text}, err
	})
}

func (r Results) render(reader store.Reader, tokens int) (string, error) {
	const lastLine = 30
	var lines []string
	if r.Degraded != "" {
		lines = append(lines, "These results may be incomplete: "+r.Degraded+".")
	}
	if len(r.Skipped) > 0 {
		lines = append(lines, "The index skipped some words of these long records; recall them with grep: "+strings.Join(r.Skipped, " "))
	}
	if len(r.Items) == 0 {
		return strings.Join(append(lines, "Nothing matches. Try other words, or fewer filters."), "\n"), nil
	}
	shown, named := r.Items[0], map[string]bool{"": true}
	for i, hit := range r.Items {
		var title string
		if !named[hit.ThreadID] {
			thread, err := store.Thread(reader, hit.ThreadID)
			if err != nil {
				return "", err
			}
			named[hit.ThreadID], title = true, titleFor(hit, thread)
		}
		line := hit.render(title)
		if i > 0 && window.Tokens(strings.Join(append(lines, line), "\n")) > tokens-lastLine {
			break
		}
		lines, shown = append(lines, line), hit
	}
	if left := r.Total - shown.next; left > 0 {
		lines = append(lines, fmt.Sprintf("[%d weaker hits: search again with cursor \"%d\"]", left, shown.next))
	}
	return strings.Join(lines, "\n"), nil
}

// titleFor returns a Thread's title where it adds to a hit, and all who see the hit may be shown it.
func titleFor(hit Hit, t record.Thread) string {
	if t.General || t.Outside || t.SecondHand || t.PrivateTo != "" || strings.Contains(hit.Summary, record.Head(t.Title, 40)) {
		return ""
	}
	return record.Line(t.Title, 70)
}

func (hit Hit) render(title string) string {
	line := fmt.Sprintf("- %s %s (%s%s)", hit.ID, hit.Summary, strings.TrimPrefix(hit.ThreadID+", ", ", "), hit.Time.Format("Mon 2006-01-02"))
	if title != "" {
		line += fmt.Sprintf(" under %q", title)
	}
	if hit.Indirect {
		line += " (related, in other words)"
	}
	if hit.Similar != nil {
		line += fmt.Sprintf(" and %s, such as %s", hit.Similar, strings.Join(hit.Similar.IDs[:min(len(hit.Similar.IDs), 2)], " "))
	}
	if hit.Match != "" {
		line += "\n" + hit.Quote()
	}
	return line
}
