package search

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"earshot/internal/hub/store"
)

// An engine is how one database finds the documents that have some terms.
// Splitting words and ranking are done here, so both give the same results.
type engine struct {
	insert, remove, match string
	and, or               string
	empty                 []string
}

// visibleDocs limits search_docs d to a viewer and a span of time.
const visibleDocs = `d.private_to IN ('', $2) AND d.created >= $3 AND d.created < $4`

var (
	fts5 = engine{
		insert: `INSERT INTO search_text (rowid, terms) VALUES ($1, $2)`,
		remove: `DELETE FROM search_text WHERE rowid = $1`,
		match: `SELECT d.doc, d.length FROM search_text x CROSS JOIN search_docs d ON d.doc = x.rowid
			WHERE search_text MATCH $1 AND ` + visibleDocs + ` ORDER BY x.rowid DESC LIMIT $5`,
		and: " AND ", or: " OR ",
		// Deleting rows one by one, each of them securely, would hold up intake.
		empty: []string{
			`DELETE FROM search_docs`, `DELETE FROM search_vectors`,
			`DELETE FROM search_text_content`, `INSERT INTO search_text (search_text) VALUES ('rebuild')`,
		},
	}
	tsvector = engine{
		insert: `INSERT INTO search_text (doc, terms) VALUES ($1, $2::text::tsvector)`,
		remove: `DELETE FROM search_text WHERE doc = $1`,
		// The sum keeps the planner from reading the whole table backwards for a rare term.
		match: `SELECT d.doc, d.length FROM (SELECT doc FROM search_text WHERE terms @@ $1::text::tsquery ORDER BY doc + 0 DESC) x
			JOIN search_docs d ON d.doc = x.doc WHERE ` + visibleDocs + ` ORDER BY x.doc + 0 DESC LIMIT $5`,
		and: " & ", or: " | ",
		empty: []string{`TRUNCATE search_docs, search_text, search_vectors`, dropPGVectors},
	}
)

func (ix *Index) engine() *engine {
	if ix.DB.Shared() {
		return &tsvector
	}
	return &fts5
}

func (e *engine) all(terms ...string) string { return "(" + strings.Join(terms, e.and) + ")" }

const (
	// maxMatches is how many of a clause's newest matches are read. A clause that has
	// more is common.
	maxMatches = 1000
	// BM25's constants, and the length of a document that is neither short nor long.
	k1, b, usualLength = 1.2, 0.5, 40
)

type posting struct{ doc, length int64 }

// A scored document has a higher score the better it matches.
type scored struct {
	doc   int64
	score float64
}

func best(all []scored, limit int) []scored {
	slices.SortFunc(all, func(x, y scored) int { return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(y.doc, x.doc)) })
	return all[:min(len(all), limit)]
}

// A textSearch is one query's reads of the index.
type textSearch struct {
	*engine
	r      store.Reader
	viewer store.Viewer
	q      Query
	// err is the first failure; reads after it find nothing.
	err error
}

func (t *textSearch) find(expression string, limit int) (found []posting) {
	if t.err != nil {
		return nil
	}
	if t.q.Thread != "" {
		expression = t.all(expression, threadTerm(t.q.Thread))
	}
	if t.q.Author != "" {
		expression = t.all(expression, "("+strings.Join(t.q.authors, t.or)+")")
	}
	since, until := t.q.span()
	scan := store.Fields(func(p *posting) []any { return []any{&p.doc, &p.length} })
	found, t.err = store.All(t.r, scan, t.match, expression, t.viewer, since, until, limit)
	return found
}

// byText ranks documents by BM25, counting each word once. Its cost hardly grows
// with the index: a common word counts for the newest documents that have it,
// for those that have a rare word too, and for those that have every common one.
func (ix *Index) byText(r store.Reader, viewer store.Viewer, q Query, s state) ([]scored, error) {
	t := &textSearch{engine: ix.engine(), r: r, viewer: viewer, q: q}
	scores := map[int64]float64{}
	credit := func(matches float64, found []posting) {
		rarity := math.Log(1 + (max(float64(s.Docs)-matches, 0)+0.5)/(matches+0.5))
		for _, p := range found {
			length := 1 - b + b*math.Sqrt(float64(p.length)/usualLength)
			scores[p.doc] += rarity * (k1 + 1) / (1 + k1*length)
		}
	}
	var rare, common []string
	var newest [][]posting
	for _, c := range clausesOf(q.Text) {
		expression := t.all(c...)
		if found := t.find(expression, maxMatches); len(found) == maxMatches {
			common, newest = append(common, expression), append(newest, found)
		} else if len(found) > 0 {
			rare = append(rare, expression)
			credit(float64(len(found)), found)
		}
	}
	var together []posting
	if len(common) > 1 {
		together = t.find(t.all(common...), maxMatches)
	}
	for i, found := range newest {
		// How thickly its newest matches lie tells how many there are in all.
		matches := maxMatches * float64(s.Docs) / float64(max(s.LastDoc-found[maxMatches-1].doc+1, maxMatches))
		found = append(found, together...)
		if len(rare) > 0 {
			found = append(found, t.find(t.all(common[i], "("+strings.Join(rare, t.or)+")"), len(rare)*maxMatches)...)
		}
		slices.SortFunc(found, func(x, y posting) int { return cmp.Compare(x.doc, y.doc) })
		credit(max(matches, maxMatches), slices.Compact(found))
	}
	return ranked(scores), t.err
}

func ranked(scores map[int64]float64) []scored {
	all := make([]scored, 0, len(scores))
	for doc, score := range scores {
		all = append(all, scored{doc, score})
	}
	return best(all, MaxResults)
}
