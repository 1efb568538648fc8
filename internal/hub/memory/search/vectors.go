package search

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/agent/window"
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

func (v vectorState) table() string {
	if v.PGVector {
		return "search_pgvectors"
	}
	return "search_vectors"
}

// resetVectors discards the vectors of another model.
func (ix *Index) resetVectors(tx *store.Tx, s *state, dimensions int) error {
	s.Vector = vectorState{Model: ix.Model, Dimensions: dimensions}
	if err := tx.Exec(`DELETE FROM search_vectors`); err != nil || !ix.DB.Shared() {
		return err
	}
	if err := tx.Exec(dropPGVectors); err != nil {
		return err
	}
	statements := []string{
		`CREATE EXTENSION IF NOT EXISTS vector`,
		fmt.Sprintf(`CREATE TABLE search_pgvectors (doc BIGINT PRIMARY KEY, vector VECTOR(%d) NOT NULL)`, dimensions),
	}
	if dimensions <= maxIndexed {
		statements = append(statements, `CREATE INDEX ON search_pgvectors USING hnsw (vector vector_cosine_ops)`)
	}
	// The extension may be missing, or not this role's to create.
	s.Vector.PGVector = tx.Try(func() error { return tx.ExecAll(statements) }) == nil
	return nil
}

// insert passes over a document that was erased while it was being embedded.
func (v vectorState) insert(tx *store.Tx, e embedding) error {
	switch {
	case !slices.ContainsFunc(e.vector, func(x float32) bool { return x != 0 }):
		return nil
	case v.PGVector:
		return tx.Exec(`INSERT INTO search_pgvectors (doc, vector) SELECT doc, $2::text::vector FROM search_docs WHERE doc = $1`,
			e.doc, literal(e.vector))
	}
	return tx.Exec(`INSERT INTO search_vectors (doc, vector) SELECT doc, $2 FROM search_docs WHERE doc = $1`, e.doc, quantize(e.vector))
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

// byVector returns the nearest documents. With an error, it returns those that
// it got to.
func (ix *Index) byVector(ctx context.Context, viewer store.Viewer, q Query, v vectorState) ([]scored, error) {
	if last := ix.lastEmbed.Load(); last != nil && last.err != nil && time.Since(last.at) <= retryAfter {
		return nil, last.err
	}
	vectors, err := ix.embed(ctx, queryTimeout, window.Head(q.Text, embedTokens))
	if err != nil {
		return nil, err
	}
	if v.Model != ix.Model || v.Dimensions != len(vectors[0]) {
		return nil, errors.New("the records are not embedded yet")
	}
	since, until := q.span()
	const filters = ` v JOIN search_docs d ON d.doc = v.doc WHERE $1 IN ('', d.thread_id) AND ` + visibleDocs + ` 
		AND ($5 = '' OR ' ' || $5 || ' ' LIKE '% ' || d.author || ' %')`
	args := []any{q.Thread, viewer, since, until, strings.Join(q.authors, " ")}
	var near []scored
	if v.PGVector {
		order := `v.vector <=> $6::text::vector`
		if q.Thread != "" || q.Author != "" || !q.Since.IsZero() || !q.Until.IsZero() {
			// The index would find the nearest first and filter after, which can leave none.
			order = "(" + order + ") + 0"
		}
		scan := store.Fields(func(s *scored) []any { return []any{&s.doc, &s.score} })
		near, err = store.All(ix.DB.Read(ctx), scan,
			`SELECT v.doc, 1 - (v.vector <=> $6::text::vector) FROM search_pgvectors`+filters+` ORDER BY `+order+` LIMIT $7`,
			append(args, literal(vectors[0]), neighbours)...)
	} else {
		near, err = scan(ix.DB.Read(ctx), quantize(vectors[0]), `SELECT v.doc, v.vector FROM search_vectors`+filters+` ORDER BY v.doc DESC`, args)
	}
	return slices.DeleteFunc(near, func(s scored) bool { return !(s.score >= minSimilarity) }), err
}

// scan compares one vector at a time, so its memory does not grow with the index.
func scan(r store.Reader, target []byte, query string, args []any) (near []scored, err error) {
	deadline := time.Now().Add(scanTimeout)
	err = store.Each(r, func(row store.Row) error {
		var doc int64
		var vector []byte
		if err := row.Scan(&doc, &vector); err != nil {
			return err
		}
		if near = append(near, scored{doc, cosine(target, vector)}); len(near) < 8*neighbours {
			return nil
		}
		if near = best(near, neighbours); time.Now().After(deadline) {
			return errors.New("there was no time for the oldest records; narrow the search with a filter")
		}
		return nil
	}, query, args...)
	return best(near, neighbours), err
}
