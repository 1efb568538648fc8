package agent

import (
	"context"
	"encoding/json"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
)

// An answer with a secret in it is stored redacted, which is what people, recall
// and recaps see. Its calls have to run, and its conversation to go on, as the
// model wrote it, so the original is sealed beside that.

// unseal gives steps their original answers. One whose key this hub lacks stays Sealed.
func (h *holder) unseal(r store.Reader, steps []window.Step) error {
	for i := range steps {
		step := &steps[i]
		if step.Sealed == "" {
			continue
		}
		original, err := h.DB.Unseal(r, step.Sealed)
		if store.Unopened(err) {
			continue
		} else if err != nil {
			return err
		}
		step.Answer, step.Sealed = model.Message{}, ""
		if err := json.Unmarshal([]byte(original), &step.Answer); err != nil {
			return err
		}
		for n := range min(len(step.Calls), len(step.Answer.Calls)) {
			step.Calls[n].Request = step.Answer.Calls[n]
		}
	}
	return nil
}

func isSealed(step window.Step) bool { return step.Sealed != "" }

// sealedUpTo is the setting with the last step that [SealStored] has seen, or allSealed.
const (
	sealedUpTo = "steps sealed up to"
	allSealed  = "all"
)

// SealStored goes once through the steps that an earlier release stored in clear.
// Every hub may run it.
func SealStored(ctx context.Context, db *store.DB) {
	ctx, finish := context.WithCancel(ctx)
	defer finish()
	db.Work(ctx, "seal steps", func(ctx context.Context) (time.Duration, error) {
		last, err := store.Setting(db.Read(ctx), sealedUpTo)
		if err != nil {
			return 0, err
		}
		if last == allSealed {
			finish()
			return 0, nil
		}
		return 0, db.Write(ctx, func(tx *store.Tx) error { return sealStepsAfter(tx, last) })
	})
}

func sealStepsAfter(tx *store.Tx, last string) error {
	steps, err := store.All(tx, func(row store.Row) (step [2]string, err error) {
		err = row.Scan(&step[0], &step[1])
		return step, err
	}, `SELECT id, answer FROM steps WHERE id > $1 ORDER BY id LIMIT 50`, last)
	if err != nil {
		return err
	}
	last = allSealed
	for _, step := range steps {
		last = step[0]
		sealed, err := tx.SealJSON(step[1])
		if err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE steps SET answer = $2 WHERE id = $1 AND answer <> $2`, last, sealed); err != nil {
			return err
		}
	}
	return store.SaveSetting(tx, sealedUpTo, last)
}
