package list

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/memory/period"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A filter is what all lists have in common of a query, with its words resolved.
type filter struct {
	r      store.Reader
	viewer store.Viewer
	cursor
	limit int
	// authors and repo are in lower case.
	authors []string
	repo    string
	// place selects the IDs of Threads.
	place clause
}

// maxFilter is the most bytes in one filter.
const maxFilter = 500

func (l *Lister) read(ctx context.Context, viewer store.Viewer, q Query, limit int) (f filter, err error) {
	f = filter{r: l.DB.Read(ctx), viewer: viewer, limit: min(cmp.Or(max(limit, 0), store.DefaultLimit), store.MaxLimit)}
	for _, text := range []*string{&q.Author, &q.Repo, &q.Place} {
		if *text = strings.TrimSpace(record.Storable(*text)); len(*text) > maxFilter {
			return f, record.Invalid("%q is over %d bytes; give one name", record.Line(*text, 40), maxFilter)
		}
	}
	if q.Cursor != "" {
		f.cursor, err = parseCursor(q)
	} else {
		f.position, f.check = top, checkOf(q)
		f.period, err = period.Parse(q.Since, q.Until, time.Now())
	}
	if err == nil && q.Author != "" {
		f.authors, err = f.findAuthor(l.Config.Now(), q.Author)
	}
	if err == nil && q.Repo != "" {
		f.repo, err = f.findRepo(q.Repo)
	}
	if err == nil && q.Place != "" {
		f.place, err = f.findPlace(l.Config.Now(), q.Place)
	}
	return f, err
}

// finish makes a page of items that were read one past the limit.
func (f filter) finish(p Page) Page {
	p.from = f.cursor
	return p.cut(f.limit)
}

func (f filter) byThread() bool { return f.repo != "" || f.place.text != "" }

func (f filter) narrowed() bool { return f.byThread() || f.authors != nil }

// sees holds for the rows of a table that the viewer may read.
func (f filter) sees(table string) clause {
	return checked(sql(`NOT `+table+`.forgotten AND `+table+`.private_to IN ('', ?)`, f.viewer))
}

// where holds for the Threads h of the repository and the place.
func (f filter) where() clause {
	c := f.sees("h")
	if f.repo != "" {
		c = c.and(`h.repo <> '' AND LOWER(h.repo) = ?`, f.repo)
	}
	if f.place.text != "" {
		c = c.and(`h.id IN (?)`, f.place)
	}
	return c
}

func (f filter) findAuthor(cfg *config.Config, given string) (authors []string, _ error) {
	aliases, err := store.Aliases(f.r, given)
	if err != nil {
		return nil, err
	}
	var people []string
	for name := range cfg.People {
		people = append(people, name)
	}
	known := len(aliases) > 1 || record.HasName(people, aliases[0])
	for _, alias := range aliases {
		// The databases differ in which letters they lower, so each does its own.
		lower, err := store.Value[string](f.r, `SELECT LOWER($1)`, alias)
		if err != nil {
			return nil, err
		}
		authors = append(authors, lower)
	}
	slices.Sort(authors)
	if authors = slices.Compact(authors); known {
		return authors, nil
	}
	// Without the order, PostgreSQL would hope to come upon one early in the table.
	known, err = exists(f.r, sql(`SELECT 1 FROM (SELECT 1 FROM triggers t WHERE LOWER(t.author) = ? AND ? ORDER BY t.created LIMIT 1) x
		UNION ALL SELECT 1 FROM threads h WHERE h.author <> '' AND LOWER(h.author) = ? AND ?`,
		authors[0], f.sees("t"), authors[0], f.sees("h")))
	if known || err != nil {
		return authors, err
	}
	slices.Sort(people)
	return nil, record.Invalid("nothing is from %q; give a handle, a Worker's ID or a name under [people]: %s",
		record.Line(given, 60), cmp.Or(record.Line(strings.Join(people, ", "), 800), "there are none"))
}

// findRepo takes a repository's whole name, its address, or an end of its name that no other has.
func (f filter) findRepo(given string) (string, error) {
	wanted := "/" + strings.TrimSuffix(strings.Trim(word(given), "/"), ".git")
	var known, alike []string
	for repo := ""; ; {
		// One step of the index for each repository, however many Threads it has.
		c := sql(`SELECT LOWER(h.repo) FROM threads h WHERE h.repo <> '' AND LOWER(h.repo) > ? AND ? ORDER BY 1 LIMIT 1`, repo, f.sees("h"))
		next, err := store.Optional[string](f.r, c.numbered(), c.args...)
		if repo = next; err != nil || "/"+repo == wanted {
			return repo, err
		} else if repo == "" {
			break
		}
		known = append(known, repo)
		if strings.HasSuffix("/"+repo, wanted) || strings.Contains(wanted, ".") && strings.HasSuffix(wanted, "/"+repo) {
			alike = append(alike, repo)
		}
	}
	switch len(alike) {
	case 0:
		return "", unknown("repository", given, known)
	case 1:
		return alike[0], nil
	}
	return "", record.Invalid("%q could be %s; give the whole name", record.Line(given, 60), record.Line(strings.Join(alike, " or "), 800))
}

// findPlace takes a place of the configuration, a Thread's ID, a topic's name, or the name of a channel or a hook.
func (f filter) findPlace(cfg *config.Config, given string) (clause, error) {
	if record.ThreadPrefix.Names(given) {
		return sql(`?`, given), store.CheckKind(f.r, f.viewer, record.ThreadPrefix, given)
	}
	if name := cfg.PlaceNamed(given); name != "" {
		p, err := places.Get(f.r, cfg, name)
		threads := threadsUnder(p.Key, store.PrivateKey(cmp.Or(p.Reader, string(f.viewer)), p.Key))
		if p.Direct && !p.Running {
			// Posts to all mail addresses have one key.
			threads = sql(`SELECT thread_id FROM triggers WHERE seq = 1 AND reply_to = ? AND thread_id IN (?)`, p.To.To, threads)
		}
		return threads, err
	}
	known := append(cfg.PlaceNames(), store.ChatKey)
	for name := range cfg.Hooks {
		known = append(known, name)
	}
	for name := range cfg.Channels {
		known = append(known, name)
	}
	slices.Sort(known)
	if i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, given) }); i >= 0 {
		return threadsUnder(known[i], store.PrivateKey(string(f.viewer), known[i])), nil
	}
	topic := sql(`SELECT thread_id FROM thread_keys WHERE key = ?`, store.TopicPrefix+given)
	found, err := exists(f.r, sql(`SELECT 1 FROM threads h WHERE h.id IN (?) AND ?`, topic, f.sees("h")))
	if found || err != nil {
		return topic, err
	}
	return topic, unknown("place", given, append(known, "a topic's name", "a Thread's ID"))
}

// threadsUnder selects the Threads that have a key, or one that goes on from it, in its shared or its private form.
func threadsUnder(shared, private string) clause {
	const under = ` UNION ALL SELECT thread_id FROM thread_keys WHERE key LIKE ? ESCAPE '\'`
	plain := strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)
	return sql(`SELECT thread_id FROM thread_keys WHERE key IN (?, ?)`+under+under,
		shared, private, plain.Replace(shared)+":%", plain.Replace(private)+":%")
}
