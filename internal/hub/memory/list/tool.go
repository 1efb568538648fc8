package list

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"sort"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed list.md
var description string

// Tool is list for the Router and for Workers.
func (l *Lister) Tool() agent.Tool {
	return agent.NewTool("list", description, func(ctx context.Context, call *agent.Call, q Query) (agent.Result, error) {
		text, err := l.answer(ctx, call.Agent.Viewer, q, call.Room)
		return agent.Result{Text: text}, err
	})
}

// forModels has times in UTC, as all else that a model is shown.
var forModels = Style{Zone: time.UTC, Call: func(q Query) string {
	arguments, _ := json.Marshal(q) // It has only strings.
	return "list " + string(arguments)
}}

// shortestLine is the fewest tokens that an item takes.
const shortestLine = 20

// answer writes as much as fits in so many tokens.
func (l *Lister) answer(ctx context.Context, viewer store.Viewer, q Query, tokens int) (string, error) {
	limit := tokens/shortestLine + 1
	if q.what() == Digested {
		d, err := l.Digest(ctx, viewer, q, limit)
		if err != nil {
			return "", err
		}
		return fitDigest(q, d, tokens), nil
	}
	whole, err := l.List(ctx, viewer, q, limit)
	if err != nil {
		return "", err
	}
	write := func(length int) string {
		return forModels.Listing(q, Listing{whole.cut(length), whole.Since, whole.Until})
	}
	if len(whole.Items) > 0 && window.Tokens(write(1)) > tokens {
		whole.Counts = nil
		shorten(&whole.Items[0])
	}
	// A page with no item would lead back to itself.
	return write(max(most(0, len(whole.Items), tokens, write), 1)), nil
}

// shorten makes room in the smallest window for one item and the way to the next.
func shorten(item *Item) { item.Summary = record.Line(item.Summary, 40) }

// most returns the greatest length, from least up to whole, at which a text fits.
func most(least, whole, tokens int, write func(length int) string) int {
	// All of a list can be shorter than a part, which has to say how to go on.
	if least >= whole || window.Tokens(write(whole)) <= tokens {
		return whole
	}
	return least + sort.Search(whole-least, func(n int) bool { return window.Tokens(write(least+n+1)) > tokens })
}

// firstFew is how many lines each section gets before any but the merges gets more.
const firstFew = 3

// fitDigest gives the room to the sections in their order.
func fitDigest(q Query, d Digest, tokens int) string {
	if whole := forModels.Digest(q, d); window.Tokens(whole) <= tokens {
		return whole
	}
	lengths := make([]int, len(d.Sections))
	write := func() string {
		part := d
		part.Sections = slices.Clone(d.Sections)
		for i, length := range lengths {
			part.Sections[i].Page = part.Sections[i].cut(length)
		}
		return forModels.Digest(q, part)
	}
	if len(lengths) == 1 {
		if lengths[0] = min(len(d.Sections[0].Items), 1); lengths[0] > 0 && window.Tokens(write()) > tokens {
			shorten(&d.Sections[0].Items[0])
		}
	} else if window.Tokens(write()) > tokens*3/4 {
		return contents(q, d, tokens)
	}
	grow := func(i, upTo int) {
		lengths[i] = most(lengths[i], min(len(d.Sections[i].Items), upTo), tokens, func(length int) string {
			lengths[i] = length
			return write()
		})
	}
	grow(0, store.MaxLimit)
	for _, upTo := range []int{firstFew, store.MaxLimit} {
		for i := range lengths {
			grow(i, max(upTo, lengths[i]))
		}
	}
	return write()
}

// contents is a digest for a window too small for a heading and a cursor to each section: the totals, and the first lines that fit.
func contents(q Query, d Digest, tokens int) string {
	var totals, lines []string
	q.State, q.Kind = "", ""
	for _, each := range d.Sections {
		if each.Total == 0 {
			continue
		}
		if totals = append(totals, each.Name+" "+each.number()); q.Kind == "" {
			q.Kind = each.Name
		}
		for _, item := range each.Items {
			lines = append(lines, "\n"+forModels.line(item, true))
		}
	}
	text := "Digest" + forModels.period(d.Since, d.Until) + ": " + strings.Join(totals, ", ") + "\nEach is a kind: " + forModels.Call(q)
	write := func(length int) string { return text + strings.Join(lines[:length], "") }
	return write(most(0, len(lines), tokens, write))
}
