package search

import (
	"encoding/json"
	"errors"

	"earshot/internal/hub/store"
)

// format is the version of what is stored. An index of another is rebuilt.
const format = 2

// state is how far the index has come. Each write checks the part of it that
// its work began from, so any number of hubs can do the same work safely.
type state struct {
	Format int         `json:"format"`
	Text   textState   `json:"text"`
	Vector vectorState `json:"vector"`
	// Docs counts the documents, and Talk those that are no machine's. LastDoc is the highest number given to one.
	Docs    int64 `json:"docs"`
	Talk    int64 `json:"talk"`
	LastDoc int64 `json:"last_doc"`
}

func (s *state) count(v voice, change int64) {
	if s.Docs += change; v != machine {
		s.Talk += change
	}
}

type textState struct {
	// Event is the last one that is indexed.
	Event int64 `json:"event"`
	// Walk is where a pass over all records stands.
	Walk position `json:"walk"`
	// Erasures voids work that read a record before it was erased.
	Erasures int64 `json:"erasures"`
}

// A position names one of [walks], from 1, and a place in it. Zero means none.
type position struct {
	Table int   `json:"table"`
	Major int64 `json:"major"`
	Minor int64 `json:"minor"`
}

func loadState(r store.Reader) (s state, err error) {
	stored, err := store.Optional[[]byte](r, `SELECT progress FROM search_state`)
	if err != nil || len(stored) == 0 {
		return s, err
	}
	return s, json.Unmarshal(stored, &s)
}

// errStale means that someone else changed the state first.
var errStale = errors.New("the index has moved on")

// amend changes the state, and whatever goes with it, in one write.
func amend(tx *store.Tx, change func(*store.Tx, *state) error) error {
	s, err := loadState(tx)
	if err != nil {
		return err
	}
	if err := change(tx, &s); errors.Is(err, errStale) {
		return nil
	} else if err != nil {
		return err
	}
	stored, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO search_state (one, progress) VALUES (1, $1)
		ON CONFLICT (one) DO UPDATE SET progress = excluded.progress`, string(stored))
}

// An IndexStatus says how far the index has come.
type IndexStatus struct {
	Documents  int64 `json:"documents"`
	Behind     int64 `json:"behind" doc:"Changes that are not indexed yet."`
	Rebuilding bool  `json:"rebuilding"`
	MeaningStatus
}

// Status returns how far the index has come.
func (ix *Index) Status(r store.Reader) (IndexStatus, error) {
	s, err := loadState(r)
	if err != nil {
		return IndexStatus{}, err
	}
	last, err := store.LastEvent(r)
	if err != nil {
		return IndexStatus{}, err
	}
	status := IndexStatus{
		Documents: s.Docs, Behind: max(last-s.Text.Event, 0), Rebuilding: s.Format != format || s.Text.Walk.Table > 0,
	}
	status.MeaningStatus, err = ix.meaningStatus(r, s.Docs)
	return status, err
}
