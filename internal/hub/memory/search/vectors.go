package search

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
)

const (
	// neighbours is how many documents a search by meaning gives: as many as
	// pgvector's index does by default.
	neighbours = 40
	// Below minSimilarity, a document is only the least distant of the unrelated.
	minSimilarity = 0.2
	// maxIndexed is the most dimensions that pgvector can index.
	maxIndexed = 2000
	// scanTimeout bounds a scan, which begins with the newest vectors.
	scanTimeout = 3 * time.Second

	dropPGVectors = `DROP TABLE IF EXISTS search_pgvectors`
)

// vectorState says whose the vectors are, and how far embedding has come.
type vectorState struct {
	// Key is that of [audience.key], and Dimensions is zero until there is a vector.
	Key        string `json:"key"`
	Dimensions int    `json:"dimensions"`
	PGVector   bool   `json:"pgvector"`
	// A record from before Began is old. OldDoc and NewDoc are the last documents that each kind was looked for in.
	Began  int64 `json:"began"`
	OldDoc int64 `json:"old_doc"`
	NewDoc int64 `json:"new_doc"`
	// StepTime is that of the last step that was read, and StepIDs has those that were read of that millisecond.
	StepTime int64  `json:"step_time"`
	StepIDs  string `json:"step_ids"`
}

// vectorsOf returns the zero state if the vectors are another model's.
func vectorsOf(r store.Reader, e *model.Embedding) (vectorState, error) {
	s, err := loadState(r)
	if err != nil {
		return vectorState{}, err
	}
	from, err := audienceOf(r, e)
	if err != nil || s.Vector.Key != from.key(e) {
		return vectorState{}, err
	}
	return s.Vector, nil
}

func (v vectorState) table() string {
	if v.PGVector {
		return "search_pgvectors"
	}
	return "search_vectors"
}

// resetVectors discards all vectors, so that every record so far is an old one.
func (ix *Index) resetVectors(tx *store.Tx, s *state, key string) error {
	now, err := store.Now(tx)
	if err != nil {
		return err
	}
	s.Vector = vectorState{Key: key, Began: now.UnixMilli(), StepTime: now.UnixMilli()}
	if err := tx.Exec(`DELETE FROM search_vectors`); err != nil || !ix.DB.Shared() {
		return err
	}
	return tx.Exec(dropPGVectors)
}

// makeRoom readies the table for a model's first vectors.
func (ix *Index) makeRoom(tx *store.Tx, v *vectorState, dimensions int) {
	if v.Dimensions = dimensions; !ix.DB.Shared() {
		return
	}
	statements := []string{
		`CREATE EXTENSION IF NOT EXISTS vector`,
		fmt.Sprintf(`CREATE TABLE search_pgvectors (doc BIGINT PRIMARY KEY, size BIGINT NOT NULL, vector VECTOR(%d) NOT NULL)`, dimensions),
	}
	if dimensions <= maxIndexed {
		statements = append(statements, `CREATE INDEX ON search_pgvectors USING hnsw (vector vector_cosine_ops)`)
	}
	// The extension may be missing, or not this role's to create.
	v.PGVector = tx.Try(func() error { return tx.ExecAll(statements) }) == nil
}

// insert passes over a document that was erased while it was being embedded.
func (v vectorState) insert(tx *store.Tx, e *embedding) error {
	const replace = ` FROM search_docs WHERE doc = $1 ON CONFLICT (doc) DO UPDATE SET size = excluded.size, vector = excluded.vector`
	switch {
	case len(e.vector) != v.Dimensions || !slices.ContainsFunc(e.vector, func(x float32) bool { return x != 0 }):
		return nil
	case v.PGVector:
		return tx.Exec(`INSERT INTO search_pgvectors (doc, size, vector) SELECT doc, $2, $3::text::vector`+replace,
			e.doc, len(e.text), literal(e.vector))
	}
	return tx.Exec(`INSERT INTO search_vectors (doc, size, vector) SELECT doc, $2, $3`+replace, e.doc, len(e.text), quantize(e.vector))
}

func literal(vector []float32) string { return strings.ReplaceAll(fmt.Sprint(vector), " ", ",") }

// quantize keeps a vector's direction in one signed byte for each dimension.
func quantize(vector []float32) []byte {
	largest := float64(max(slices.Max(vector), -slices.Min(vector), math.SmallestNonzeroFloat32))
	bytes := make([]byte, len(vector))
	for i, x := range vector {
		bytes[i] = byte(int8(math.Round(float64(x) / largest * math.MaxInt8)))
	}
	return bytes
}

func cosine(x, y []byte) float64 {
	var xy, xx, yy int
	for i := range min(len(x), len(y)) {
		p, q := int(int8(x[i])), int(int8(y[i]))
		xy, xx, yy = xy+p*q, xx+p*p, yy+q*q
	}
	return float64(xy) / math.Sqrt(max(float64(xx)*float64(yy), 1))
}

// nearest returns the nearest documents to each target. With an error, it returns those that it got to.
func (v vectorState) nearest(r store.Reader, viewer store.Viewer, q Query, targets [][]float32) (lists [][]scored, err error) {
	since, until := q.Millis()
	const filters = ` v JOIN search_docs d ON d.doc = v.doc WHERE $1 IN ('', d.thread_id) AND ` + visibleDocs + `
		AND ($5 = '' OR ' ' || $5 || ' ' LIKE '% ' || d.author || ' %')`
	args := []any{q.Thread, viewer, since, until, strings.Join(q.authors, " ")}
	if v.PGVector {
		order := `v.vector <=> $6::text::vector`
		if q.Thread != "" || q.Author != "" || !q.Since.IsZero() || !q.Until.IsZero() {
			// The index would find the nearest first and filter after, which can leave none.
			order = "(" + order + ") + 0"
		}
		err = store.ForEach(targets, func(target []float32) error {
			near, err := store.All(r, store.Fields(func(s *scored) []any { return []any{&s.doc, &s.score} }),
				`SELECT v.doc, 1 - (v.vector <=> $6::text::vector) FROM search_pgvectors`+filters+` ORDER BY `+order+` LIMIT $7`,
				append(args, literal(target), neighbours)...)
			lists = append(lists, near)
			return err
		})
	} else {
		lists, err = scan(r, targets, `SELECT v.doc, v.vector FROM search_vectors`+filters+` ORDER BY v.doc DESC`, args)
	}
	for i, near := range lists {
		lists[i] = slices.DeleteFunc(best(near, neighbours), func(s scored) bool { return !(s.score >= minSimilarity) })
	}
	return lists, err
}

// scan compares one vector at a time, so its memory does not grow with the index.
func scan(r store.Reader, targets [][]float32, query string, args []any) ([][]scored, error) {
	deadline, lists, quantized := time.Now().Add(scanTimeout), make([][]scored, len(targets)), make([][]byte, len(targets))
	for i, target := range targets {
		quantized[i] = quantize(target)
	}
	err := store.Each(r, func(row store.Row) error {
		var doc int64
		var vector []byte
		if err := row.Scan(&doc, &vector); err != nil {
			return err
		}
		for i, target := range quantized {
			if lists[i] = append(lists[i], scored{doc: doc, score: cosine(target, vector)}); len(lists[i]) < 8*neighbours {
				continue
			}
			if lists[i] = best(lists[i], neighbours); time.Now().After(deadline) {
				return errors.New("there was no time for the oldest records; narrow the search with a filter")
			}
		}
		return nil
	}, query, args...)
	return lists, err
}
