package search

import (
	"cmp"
	"math"
	"slices"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Of a clause's matches, the newest maxMatches are read. If there are more it is common,
// and so many of those that are the first of their family are read too: talk, and the rest.
const maxMatches, maxTalk = 1000, 4000

// A candidate is a document that a search has come upon.
type candidate struct {
	doc, length, created, seq         int64
	id, threadID, author, fingerprint string
	voice                             voice
	asks, repeats                     bool
	likeness

	// has is the clauses that it holds, and nearby those that the talk around it does.
	has, nearby   clauseSet
	before, after *candidate
	// leader stands for it in the results, if it is one of that leader's similar ones.
	leader  *candidate
	similar []*candidate
	reading *reading
}

const candidateColumns = `d.doc, d.length, d.created, d.seq, d.record_id, d.thread_id, d.author, d.fingerprint, d.voice, d.asks, d.repeats,
	d.family, d.sketch_low, d.sketch_high`

var scanCandidate = store.Fields(func(c *candidate) []any {
	return []any{&c.doc, &c.length, &c.created, &c.seq, &c.id, &c.threadID, &c.author, &c.fingerprint, &c.voice, &c.asks, &c.repeats,
		&c.family, &c.sketch[0], &c.sketch[1]}
})

// A hunt is one search's reads of the index, and what they have found.
type hunt struct {
	*engine
	ix     *Index
	r      store.Reader
	viewer store.Viewer
	q      Query

	clauses   []clause
	phrasings []clauseSet
	// rarity is from 0 to 1 for each clause: among all documents, and among talk.
	rarity, talkRarity []float64
	// named has the authors that a word of the query names.
	named      map[string]bool
	candidates map[int64]*candidate
	topics     map[string]*topic
	// common is the clauses that had more matches than were read, and scarce those that had hardly any.
	common, scarce clauseSet
	readLeft       int64
	// err is the first failure; reads after it find nothing.
	err error
}

func (ix *Index) newHunt(r store.Reader, viewer store.Viewer, q Query) *hunt {
	h := &hunt{
		engine: ix.engine(), ix: ix, r: r, viewer: viewer, q: q, readLeft: maxRead,
		named: map[string]bool{}, candidates: map[int64]*candidate{}, topics: map[string]*topic{},
	}
	if h.clauses, h.phrasings = clausesOf(q.phrasings()...); q.Author != "" {
		h.q.authors = h.authorTerms(q.Author)
	}
	for _, c := range h.clauses {
		for _, author := range h.authorTerms(c.word) {
			h.named[author] = true
		}
	}
	return h
}

func (h *hunt) authorTerms(name string) (terms []string) {
	aliases, err := store.Aliases(h.r, record.Storable(name))
	for _, alias := range aliases {
		terms = append(terms, authorTerm(alias))
	}
	h.err = cmp.Or(h.err, err)
	return terms
}

// load runs a query for candidates. Each document has one candidate, however often it is found.
func (h *hunt) load(query string, args ...any) (found []*candidate) {
	if h.err != nil {
		return nil
	}
	h.err = store.Each(h.r, func(row store.Row) error {
		c, err := scanCandidate(row)
		if h.candidates[c.doc] == nil {
			h.candidates[c.doc] = &c
		}
		found = append(found, h.candidates[c.doc])
		return err
	}, query, args...)
	return found
}

// find returns the newest documents that match all of some expressions, and the query's filters.
func (h *hunt) find(limit int, expressions ...string) []*candidate {
	if h.q.Thread != "" {
		expressions = append(slices.Clip(expressions), threadTerm(h.q.Thread))
	}
	if h.q.Author != "" {
		expressions = append(slices.Clip(expressions), h.any(h.q.authors...))
	}
	since, until := h.q.Millis()
	return h.load(h.match, h.all(expressions...), h.viewer, since, until, limit)
}

// passes applies the query's filters to a candidate that [hunt.find] did not find.
func (h *hunt) passes(c *candidate) bool {
	since, until := h.q.Millis()
	return c.created >= since && c.created < until && (h.q.Author == "" || slices.Contains(h.q.authors, c.author))
}

// gather finds which documents hold which clauses. Its cost hardly grows with the index:
// a common word counts for the newest documents that have it, for those that have
// a rare word too, and for those that have every common one.
func (h *hunt) gather(s state) {
	var rare, common []string
	for i, c := range h.clauses {
		found, matches, talk := h.matchesOf(h.expression(c), s)
		if credit(found, 1<<i); len(found) < sought {
			h.scarce |= 1 << i
		}
		h.rarity, h.talkRarity = append(h.rarity, rarity(matches, s.Docs)), append(h.talkRarity, rarity(talk, s.Talk))
		if len(found) >= maxMatches {
			common, h.common = append(common, h.expression(c)), h.common|1<<i
		} else if len(found) > 0 {
			rare = append(rare, h.expression(c))
		}
	}
	if len(common) > 1 {
		credit(h.find(maxMatches, common...), h.common)
	}
	for i, c := range h.clauses {
		if h.common.has(i) && len(rare) > 0 {
			credit(h.find(len(rare)*maxMatches, h.expression(c), h.any(rare...)), 1<<i)
		}
	}
}

func credit(found []*candidate, with clauseSet) {
	for _, c := range found {
		c.has |= with
	}
}

// matchesOf also returns about how many matches there are in all, and how many of them are talk.
func (h *hunt) matchesOf(expression string, s state) (found []*candidate, matches, talk float64) {
	// How thickly the newest matches lie tells how many there are.
	estimate := func(newest []*candidate) float64 {
		n := float64(len(newest))
		return max(n, n*float64(s.Docs)/float64(s.LastDoc-newest[len(newest)-1].doc+1))
	}
	if found = h.find(maxMatches, expression); len(found) < maxMatches {
		for _, c := range found {
			if c.voice != machine && !c.repeats {
				talk++
			}
		}
		return found, float64(len(found)), talk
	}
	said := h.find(maxTalk, expression, firstTerm(true))
	if talk = float64(len(said)); len(said) == maxTalk {
		talk = estimate(said)
	}
	return slices.Concat(found, said, h.find(maxMatches, expression, firstTerm(false))), estimate(found), talk
}

// rarity is BM25's weight of a word, as a share of the most that it could be. The
// unseen documents keep a word that all of a new store's few have from counting for nothing.
func rarity(matches float64, docs int64) float64 {
	const unseen = 50
	all := max(float64(docs), matches) + unseen
	return math.Log(all/(matches+0.5)) / math.Log(all/0.5)
}

// newestFirst returns the candidates that pass a test.
func (h *hunt) newestFirst(keep func(*candidate) bool) (kept []*candidate) {
	for _, c := range h.candidates {
		if keep(c) {
			kept = append(kept, c)
		}
	}
	slices.SortFunc(kept, func(x, y *candidate) int { return cmp.Or(cmp.Compare(y.created, x.created), cmp.Compare(y.doc, x.doc)) })
	return kept
}
