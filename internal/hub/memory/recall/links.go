package recall

import (
	"errors"
	"slices"
	"strconv"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// MaxLinks is the most that [Links] returns.
	MaxLinks = 100
	// perEdge is how many links of one relation are followed: the newest, where
	// they have an order.
	perEdge     = 50
	linksCursor = "links:"
)

// An edge is a relation, and the query that selects its IDs for the record $1.
type edge struct{ relation, query string }

var (
	triggerFirstEdges = []edge{{"thread", `SELECT thread_id FROM triggers WHERE id = $1`}, attachmentEdge}
	triggerLastEdges  = []edge{
		{"author", `SELECT w.id FROM triggers t JOIN workers w ON w.id = t.author WHERE t.id = $1 AND t.source = 'earshot'`},
		{"decided_in", `SELECT step_id FROM decisions WHERE trigger_id = $1 AND step_id <> '' ORDER BY seq DESC LIMIT 3`},
	}
	threadFirstEdges = []edge{{"worker", `SELECT worker_id FROM follows WHERE thread_id = $1 ORDER BY created DESC LIMIT 50`}}
	workerFirstEdges = []edge{
		{"thread", `SELECT thread_id FROM workers WHERE id = $1`},
		{string(store.Reported), `SELECT report FROM workers WHERE id = $1 AND report <> ''`},
		{"parent", `SELECT parent FROM workers WHERE id = $1 AND parent <> ''`},
		{"part", `SELECT id FROM workers WHERE parent = $1 ORDER BY seq`},
		{"latest_step", `SELECT id FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT 1`},
	}
	workerLastEdges = []edge{
		{"follows", `SELECT thread_id FROM follows WHERE worker_id = $1 ORDER BY created DESC LIMIT 50`},
		{"job", `SELECT id FROM jobs WHERE worker_id = $1 ORDER BY seq DESC LIMIT 50`},
	}
	jobFirstEdges = []edge{
		{"worker", `SELECT worker_id FROM jobs WHERE id = $1`},
		{"thread", `SELECT thread_id FROM jobs WHERE id = $1`},
		attachmentEdge,
	}
	stepFirstEdges = []edge{
		{"previous", `SELECT o.id FROM steps s JOIN steps o ON o.agent_id = s.agent_id
			WHERE s.id = $1 AND o.seq < s.seq AND NOT o.forgotten ORDER BY o.seq DESC LIMIT 1`},
		{"next", `SELECT o.id FROM steps s JOIN steps o ON o.agent_id = s.agent_id
			WHERE s.id = $1 AND o.seq > s.seq AND NOT o.forgotten ORDER BY o.seq LIMIT 1`},
		{"worker", `SELECT w.id FROM steps s JOIN workers w ON w.id = s.agent_id WHERE s.id = $1`},
		{"call", `SELECT id FROM calls WHERE step_id = $1 ORDER BY seq LIMIT 50`},
	}
	callFirstEdges = []edge{{"step", `SELECT step_id FROM calls WHERE id = $1`}, attachmentEdge}
)

// stored lists the relations of the links table, those that matter most first,
// each with its name when followed backwards.
var stored = []struct {
	forward  store.Relation
	backward string
}{
	{store.Reported, "report_of"},
	{store.Cites, "cited_by"},
	{store.Answers, "answered_by"},
	{store.Repeats, "repeated_in"},
	{store.Replaces, "replaced_by"},
	{store.Given, "given_to"},
	{store.HandedBack, "handed_back_by"},
	{store.Ends, "ended_by"},
	{store.DependsOn, "needed_by"},
	{store.Continues, "continued_by"},
	{store.OnCommit, "commit_in"},
	{store.Mentions, "mentioned_by"},
}

// Links returns the records that one leads to or is reached from, once each,
// as far as the viewer may see them.
func Links(r store.Reader, viewer store.Viewer, id string) ([]record.Link, error) {
	if err := store.Check(r, viewer, id); err != nil {
		return nil, err
	}
	links := []record.Link{}
	err := eachLink(r, viewer, id, func(link record.Link) bool {
		links = append(links, link)
		return len(links) < MaxLinks
	})
	return links, err
}

// Summary returns a record on one line, without its ID and without a stranger's
// words. It refuses what [store.Check] refuses.
func Summary(r store.Reader, viewer store.Viewer, id string) (string, error) {
	if err := store.Check(r, viewer, id); err != nil {
		return "", err
	}
	return kindOf(id).summary(r, id)
}

func eachLink(r store.Reader, viewer store.Viewer, id string, visit func(record.Link) bool) error {
	all, err := neighbours(r, id)
	if err != nil {
		return err
	}
	for _, link := range all {
		link.Summary, err = Summary(r, viewer, link.ID)
		switch {
		case errors.Is(err, record.ErrNotFound):
			continue
		case errors.Is(err, record.ErrForgotten):
			// The refusal comes only to those who could see the record.
			link.Summary = "(forgotten)"
		case err != nil:
			return err
		}
		if !visit(link) {
			break
		}
	}
	return nil
}

// neighbours returns links that have no summary yet, whoever may see them.
func neighbours(r store.Reader, id string) (links []record.Link, err error) {
	follow := func(relation, query string, args ...any) {
		if err != nil {
			return
		}
		var ids []string
		ids, err = store.Column[string](r, query, args...)
		for _, to := range ids {
			if !slices.ContainsFunc(links, func(l record.Link) bool { return l.ID == to }) {
				links = append(links, record.Link{ID: to, Relation: relation})
			}
		}
	}
	for _, e := range kindOf(id).first {
		follow(e.relation, e.query, id)
	}
	for _, s := range stored {
		follow(string(s.forward), `SELECT to_id FROM (SELECT to_id, seq FROM links WHERE from_id = $1 AND relation = $2
			ORDER BY seq DESC LIMIT $3) newest ORDER BY seq`, id, s.forward, perEdge)
		follow(s.backward, `SELECT from_id FROM links WHERE to_id = $1 AND relation = $2 LIMIT $3`, id, s.forward, perEdge)
	}
	for _, e := range kindOf(id).last {
		follow(e.relation, e.query, id)
	}
	return links, err
}

// addLinks sets the links that fit in so many tokens, after the first few.
func (result *Result) addLinks(r store.Reader, viewer store.Viewer, after string, tokens int) error {
	skip, err := store.ParseCursor(after)
	if err != nil {
		return err
	}
	result.Links, result.LinksCursor = []record.Link{}, ""
	var position int64
	return eachLink(r, viewer, result.ID, func(link record.Link) bool {
		if position++; position <= skip {
			return true
		}
		if over := window.Tokens(linkLine(link)) - tokens; over > 0 && len(result.Links) == 0 {
			// One link always shows, so that the cursor moves on.
			link.Summary = window.Head(link.Summary, max(window.Tokens(link.Summary)-over-1, 0))
		} else if over > 0 {
			result.LinksCursor = linksCursor + strconv.FormatInt(position-1, 10)
			return false
		}
		result.Links, tokens = append(result.Links, link), tokens-window.Tokens(linkLine(link))
		return true
	})
}

func linkLine(link record.Link) string {
	return "\n- " + link.Relation + ": " + link.ID + " " + link.Summary
}
