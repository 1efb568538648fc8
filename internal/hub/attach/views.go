package attach

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"earshot/internal/hub/attach/picture"
	"earshot/internal/hub/store"
)

// keepScaled is how long scaled copies are kept after they were made.
const keepScaled = 30 * 24 * time.Hour

// ErrNoView means that a picture was forgotten, or changed by the scrubbing of a value.
var ErrNoView = errors.New("the picture can no longer be shown")

// joined is the column scaled: the bytes of each view, one after the other.
func joined(views []picture.View) []byte {
	all := []byte{}
	for _, view := range views {
		all = append(all, view.Data...)
	}
	return all
}

// Views returns the forms in which a model can be shown an attachment, without their bytes.
func Views(r store.Reader, id string) (views []picture.View, err error) {
	stored, err := store.Optional[[]byte](r, `SELECT views FROM attachments WHERE id = $1`, id)
	if err != nil || len(stored) == 0 {
		return nil, err
	}
	return views, json.Unmarshal(stored, &views)
}

// ViewData returns the bytes of one of a picture's [Views].
func ViewData(ctx context.Context, db *store.DB, id string, index int) ([]byte, error) {
	r := db.Read(ctx)
	views, err := Views(r, id)
	if err != nil {
		return nil, err
	}
	if index >= len(views) {
		return nil, ErrNoView
	}
	view, offset := views[index], 0
	for _, earlier := range views[:index] {
		if !earlier.Original {
			offset += earlier.Size
		}
	}
	var data []byte
	if view.Original {
		data, err = original(r, id)
	} else {
		data, err = store.Value[[]byte](r, `SELECT SUBSTR(scaled, $2, $3) FROM attachments WHERE id = $1`, id, offset+1, view.Size)
	}
	if err != nil || len(data) == view.Size {
		return data, err
	}
	return rescale(ctx, db, id, index)
}

func original(r store.Reader, id string) ([]byte, error) {
	stored, err := store.One(r, store.ScanPacked, `SELECT data, packing FROM attachments WHERE id = $1`, id)
	if err != nil {
		return nil, err
	}
	return stored.Unpack()
}

// rescale makes the views again after [PruneScaled].
func rescale(ctx context.Context, db *store.DB, id string, index int) ([]byte, error) {
	data, err := original(db.Read(ctx), id)
	if err != nil {
		return nil, err
	}
	p, err := picture.Scale(data)
	if err != nil || index >= len(p.Views) {
		return nil, ErrNoView
	}
	if !p.Views[index].Original {
		data = p.Views[index].Data
	}
	views, _ := json.Marshal(p.Views) // They have only strings and numbers.
	return data, db.Exec(ctx, `UPDATE attachments SET views = $2, scaled = $3, scaled_at = now_ms() WHERE id = $1 AND NOT forgotten`,
		id, string(views), joined(p.Views))
}

// PruneScaled drops old scaled copies of pictures. Nothing is lost, as the original stays.
func PruneScaled(tx *store.Tx, limit int) (bool, error) {
	// Each row is written anew with its original, which may be megabytes.
	const mostAtOnce = 4
	return tx.Changed(`UPDATE attachments SET scaled = $3, scaled_at = 0 WHERE id IN (
		SELECT id FROM attachments WHERE scaled_at > 0 AND scaled_at < now_ms() - $1 LIMIT $2)`,
		keepScaled.Milliseconds(), min(limit, mostAtOnce), []byte{})
}
