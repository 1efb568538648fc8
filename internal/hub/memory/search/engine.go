package search

import "strings"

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
		match: `SELECT ` + candidateColumns + ` FROM search_text x CROSS JOIN search_docs d ON d.doc = x.rowid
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
		match: `SELECT ` + candidateColumns + `
			FROM (SELECT doc FROM search_text WHERE terms @@ $1::text::tsquery ORDER BY doc + 0 DESC) x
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
func (e *engine) any(terms ...string) string { return "(" + strings.Join(terms, e.or) + ")" }

func (e *engine) expression(c clause) string {
	if c.needAll {
		return e.all(c.terms...)
	}
	return e.any(c.terms...)
}
