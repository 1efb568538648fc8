package search

import (
	"io"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// docSpan is how many documents a batch looks through, and stepSpan how many steps.
	docSpan, stepSpan = 1000, 32
	// worthMore is how many more bytes of a document make it worth a new vector.
	worthMore = 16
)

// An embedding is what is sent of a document, and its vector, which stays nil if the model will not take the text.
type embedding struct {
	doc      int64
	id, text string
	vector   []float32
}

// A batch is what to embed next, and how far embedding has come after that.
type batch struct {
	items []*embedding
	share spend.Share
	after vectorState

	ix     *Index
	r      store.Reader
	model  *model.Embedding
	from   audience
	tokens int
	full   bool
}

// nextBatch takes new records first, then those of which an agent has seen more, and the old ones last.
func (ix *Index) nextBatch(r store.Reader, e *model.Embedding, from audience, v vectorState) (b batch, err error) {
	b = batch{share: spend.ForNewRecords, after: v, ix: ix, r: r, model: e, from: from}
	err = b.takeDocs(&b.after.NewDoc, false)
	if err == nil && e.ByDefault && !b.full {
		err = b.takeSteps()
	}
	if err == nil && len(b.items) == 0 {
		b.share = spend.ForOldRecords
		err = b.takeDocs(&b.after.OldDoc, true)
	}
	if record.Refused(err) && b.after != v {
		// What comes before a hold is done all the same.
		return b, nil
	}
	return b, err
}

// takeDocs moves a cursor over the old documents, or the new.
func (b *batch) takeDocs(cursor *int64, old bool) error {
	end, err := store.Value[int64](b.r,
		`SELECT COALESCE(MAX(doc), 0) FROM (SELECT doc FROM search_docs WHERE doc > $1 ORDER BY doc LIMIT $2) d`, *cursor, docSpan)
	if end == 0 || err != nil {
		return err
	}
	query := `SELECT doc, record_id FROM search_docs d WHERE doc > $1 AND doc <= $2 AND (created < $3) = $4`
	if b.model.ByDefault {
		query += ` AND ` + maySee
	}
	items, err := store.All(b.r, scanEmbedding, query+` ORDER BY doc`, *cursor, end, b.after.Began, old)
	if err != nil {
		return err
	}
	for _, item := range items {
		if err := b.take([]embedding{item}, ""); err != nil || b.full {
			return err
		}
		*cursor = item.doc
	}
	*cursor = end
	return nil
}

var scanEmbedding = store.Fields(func(e *embedding) []any { return []any{&e.doc, &e.id} })

// takeSteps looks again at the documents that new steps name. One that is not indexed yet is left to takeDocs.
func (b *batch) takeSteps() error {
	steps, err := store.All(b.r, scanSighting, `SELECT `+sightingColumns+` FROM steps s
		WHERE s.created >= $1 AND $2 NOT LIKE '%' || s.id || '%' ORDER BY s.created LIMIT $3`, b.after.StepTime, b.after.StepIDs, stepSpan)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if err := b.takeStep(step); err != nil || b.full {
			return err
		}
		if step.created > b.after.StepTime {
			b.after.StepTime, b.after.StepIDs = step.created, ""
		}
		b.after.StepIDs += step.id
	}
	return nil
}

func (b *batch) takeStep(step sighting) error {
	if !b.from.includes(step) {
		return nil
	}
	seen, err := step.text(b.r)
	if err != nil {
		return err
	}
	var items []embedding
	for _, id := range append(record.IDsIn(seen), step.agent) {
		item, err := store.Maybe(b.r, scanEmbedding, `SELECT doc, record_id FROM search_docs WHERE record_id = $1`, id)
		if err != nil {
			return err
		}
		if item.doc != 0 {
			items = append(items, item)
		}
	}
	return b.take(items, seen)
}

// take adds those of the items that need a vector, or none of them if the batch is full. step is the text of one that names them.
// It fails with a refusal if a pause or a cap does not allow them.
func (b *batch) take(items []embedding, step string) error {
	if b.full = len(b.items) >= embedBatch; b.full {
		return nil
	}
	taken, tokens := slices.Clone(b.items), b.tokens
	for _, item := range items {
		had, err := store.Optional[int](b.r, `SELECT size FROM `+b.after.table()+` WHERE doc = $1`, item.doc)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(taken, func(other *embedding) bool { return other.doc == item.doc })
		if at >= 0 {
			had = len(taken[at].text)
		}
		if item.text, err = b.textOf(item.id, step, had); err != nil {
			return err
		}
		if !isMore(item.text, had) {
			continue
		}
		if at >= 0 {
			taken = slices.Delete(taken, at, at+1)
		}
		taken, tokens = append(taken, &item), tokens+window.Tokens(item.text)
	}
	if tokens == b.tokens {
		return nil
	}
	if err := b.ix.Meter.Allows(b.r, b.model, b.share, tokens+window.Tokens(probe)); err != nil {
		return err
	}
	b.items, b.tokens = taken, tokens
	return nil
}

// isMore reports whether a text is worth a vector in place of one that had so many bytes.
func isMore(text string, had int) bool { return text != "" && (had == 0 || len(text) >= had+worthMore) }

// textOf returns what the model may be sent of a record, or nothing if that is plainly no more than it had.
func (b *batch) textOf(id, step string, had int) (string, error) {
	d, err := b.ix.load(b.r, id)
	if err != nil {
		return "", err
	}
	text, err := d.gist()
	if err != nil || !b.model.ByDefault {
		return b.ix.sendable(text), err
	}
	if !isMore(b.ix.sendable(flatten(record.Head(text, headRoom))), had) || step != "" && seenPart(text, step) == "" {
		return "", nil
	}
	earlier, err := b.from.evidence(b.r, d)
	return b.ix.sendable(seenPart(text, step+earlier)), err
}

// gist begins with what matters most of a document, as only its start is embedded.
func (d document) gist() (string, error) {
	if d.openLog == nil || !d.numbered {
		return strings.TrimSpace(d.text + "\n" + d.title), nil
	}
	log, err := d.openLog()
	if err != nil {
		return "", err
	}
	start, err := io.ReadAll(io.LimitReader(log, headRoom))
	return d.text + "\n" + record.Storable(string(start)), err
}
