package list

import (
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// SQL on threads h. The indexes have the same words, and serve only as long as they do.
const (
	threadKind = `(CASE WHEN h.general THEN 'general' WHEN h.repo = '' THEN 'topic'
		WHEN h.base <> '' OR h.ref LIKE 'refs/pull/%' OR h.ref LIKE 'refs/merge-requests/%' THEN 'pr' WHEN h.head <> '' THEN 'commit'
		ELSE 'issue' END)`
	isOpen = `NOT h.closed AND ` + threadKind + ` || '' IN ('pr', 'issue')`
	// Only what can be closed has a state: every commit and every chat would be open for ever.
	threadState = `(CASE WHEN ` + isOpen + ` THEN 'open' WHEN NOT h.closed THEN ''
		WHEN EXISTS (SELECT 1 FROM triggers m WHERE m.thread_id = h.id AND m.kind IN ('pr_merged', 'mr_merged')) THEN 'merged' ELSE 'closed' END)`
)

func listThreads(f filter, q Query) (Page, error) {
	states, err := oneOf("state of a Thread", q.State, []string{"open", "closed", "merged"}, map[string]string{"opened": "open"})
	if err != nil {
		return Page{}, err
	}
	kinds, err := oneOf("kind of Thread", q.Kind, []string{"pr", "issue", "commit", "topic", "general"},
		map[string]string{"pull": "pr", "pull_request": "pr", "mr": "pr", "merge_request": "pr", "chat": "general"})
	if err != nil {
		return Page{}, err
	}
	if states != nil && kinds != nil && !slices.Contains(kinds, "pr") && !slices.Contains(kinds, "issue") {
		return Page{}, record.Invalid("only pull requests and issues have a state; leave out state or kind")
	}
	return f.threads(states, kinds)
}

// threads returns a page of those in which something happened in the period. They go by when they began, as that never changes.
func (f filter) threads(states, kinds []string) (p Page, err error) {
	rows := f.threadRows(states, kinds)
	counted, order := rows, `h.seq`
	if since, _ := f.period.Millis(); since > 0 && !slices.Equal(states, []string{"open"}) {
		counted = rows.and(`h.private_to IN ('', ?) AND h.updated >= ?`, f.viewer, since)
	}
	if err := p.count(f.r, threadState, counted, maxCounted); err != nil {
		return p, err
	}
	if !p.Over {
		// So few are sooner sorted than looked for among all the others.
		rows, order = counted, `h.seq + 0`
	}
	p.Items, err = all(f.r, scanThread, sql(`SELECT h.seq, `+threadKind+`, `+threadState+`, h.author,
		(SELECT MIN(n.name) FROM names n WHERE n.handle = LOWER(h.author) AND h.key LIKE n.source || ':%'), `+store.ThreadColumns+`
		? AND `+order+` < ? ORDER BY `+order+` DESC LIMIT ?`, rows, f.seq, f.limit+1))
	return p, err
}

func (f filter) threadRows(states, kinds []string) clause {
	kind, rows := threadKind, sql(`FROM threads h WHERE ?`, f.where())
	if slices.Equal(states, []string{"open"}) {
		// What is open is less than all of a kind or of a repository, so its index is the one to use.
		repo := f.repo
		f.repo = ""
		kind, rows = kind+` || ''`, sql(`FROM threads h WHERE `+isOpen+` AND ? IN ('', LOWER(h.repo)) AND ?`, repo, f.where())
	} else if states != nil {
		if !slices.Contains(states, "open") {
			rows = rows.and(`h.closed`)
		}
		rows = rows.and(threadState+` IN (?)`, states)
	}
	if kinds != nil {
		rows = rows.and(kind+` IN (?)`, kinds)
	}
	if f.authors != nil {
		// A conversation has no author but whoever began it.
		rows = rows.and(`h.id IN (SELECT id FROM threads WHERE author <> '' AND LOWER(author) IN (?) UNION ALL
			SELECT thread_id FROM triggers WHERE seq = 1 AND LOWER(author) IN (?)) AND (h.author = '' OR LOWER(h.author) || '' IN (?))`,
			f.authors, f.authors, f.authors)
	}
	if since, until := f.period.Millis(); since > 0 || !f.period.Until.IsZero() {
		rows = rows.and(`h.updated + 0 >= ? AND (h.updated + 0 < ? OR
			EXISTS (SELECT 1 FROM triggers t WHERE t.thread_id = h.id AND t.created + 0 >= ? AND t.created + 0 < ?))`, since, until, since, until)
	}
	return rows
}

func scanThread(row store.Row) (item Item, _ error) {
	var name *string
	t, err := store.ScanThread(store.Prefixed(row, &item.at.seq, &item.Kind, &item.State, &item.Author, &name))
	switch {
	case t.Outside:
		item.Author = ""
	case item.Author == intake.OwnAuthor:
		item.Author = "Earshot"
	case name != nil:
		item.Author = *name
	}
	item.ID, item.Time, item.Summary = t.ID, t.Updated, title(t)
	if t.Repo != "" && !t.General {
		item.Summary += " in " + record.Line(t.Repo, 80)
	}
	if t.Owner != "" {
		item.Summary += ", owned by " + t.Owner
	}
	return item, err
}

// title is a Thread's title in quotes, or why that is not shown.
func title(t record.Thread) string {
	t.Closed, t.Owner, t.General = false, "", false
	return strings.TrimSuffix(strings.TrimPrefix(window.ThreadName(t), t.ID+" ("), ")")
}
