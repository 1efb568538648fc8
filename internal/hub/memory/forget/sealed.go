package forget

import (
	"context"

	"earshot/internal/hub/store"
)

// scrubSealed drops the sealed original of each answer that has the value, or
// its conversation would go on showing that to the model.
func (e *Eraser) scrubSealed(ctx context.Context, c cleaner) (rows int, err error) {
	r := e.DB.Read(ctx)
	ids, err := store.Column[string](r, `SELECT id FROM steps WHERE answer LIKE '{"sealed":%'`)
	if err != nil {
		return 0, err
	}
	for _, id := range ids {
		answer, err := store.Value[string](r, `SELECT answer FROM steps WHERE id = $1`, id)
		if err != nil {
			return rows, err
		}
		sealed := store.SealedIn(answer)
		original, err := e.DB.Unseal(r, sealed)
		if err == nil && c.cleaned(original) != nil {
			rows++
			err = e.DB.Exec(ctx, `UPDATE steps SET answer = REPLACE(answer, $2, $3) WHERE id = $1`, id, sealed, store.SealedForGood)
		}
		if err != nil && !store.Unopened(err) {
			return rows, err
		}
	}
	return rows, nil
}
