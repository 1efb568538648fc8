package store

import "earshot/internal/record"

const (
	stemLength = len(record.TriggerPrefix) + 3
	runLength  = 256
)

// An idRun gives Triggers that follow each other the same random first letters,
// so that they share a page in each index of IDs. Wholly random IDs would cost
// a large store one scattered write apiece. Only the open write uses it.
type idRun struct {
	stem string
	left int
}

func (r *idRun) next() string {
	id := record.TriggerPrefix.New()
	if r.left == 0 {
		r.stem, r.left = id[:stemLength], runLength
	}
	r.left--
	return r.stem + id[stemLength:]
}
