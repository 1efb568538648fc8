package jobs

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestPagesAddUpHoweverOutputIsCut(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		id, dice := startJob(t, db, Request{}), rand.New(rand.NewPCG(3, 4))
		whole := strings.Repeat("plain é 日本語 🙂\n", 12) + "\x00 cut short: \xe6\x97"
		var read, cursor string
		for offset := 0; offset < len(whole); {
			piece := whole[offset:min(offset+1+dice.IntN(12), len(whole))]
			state := link.JobState{ID: id, Status: record.JobRunning, Output: int64(offset + len(piece))}
			if state.Output == int64(len(whole)) {
				state.Status = record.JobDone
			}
			storetest.Write(t, db, func(tx *store.Tx) error {
				// Each piece comes twice, as from two hubs.
				data := store.Pack([]byte(piece))
				return errors.Join(advance(tx, state, int64(offset), data), advance(tx, state, int64(offset), data))
			})
			offset += len(piece)
			job, err := Get(db.Read(t.Context()), id)
			must(t, err)
			for more := true; more; {
				page, err := ReadOutput(db.Read(t.Context()), job, cursor, dice.IntN(9))
				must(t, err)
				read, cursor, more = read+page.Text, page.NextCursor, page.HasMore
			}
		}
		if read != record.Storable(whole) {
			t.Errorf("the pages add up to %q", read)
		}
	})
}

func TestLimitsOnStartsAndLists(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		var ids []string
		for range MaxLiveQuick {
			ids = append(ids, startJob(t, db, Request{Quick: true}))
		}
		err := db.Write(t.Context(), func(tx *store.Tx) error {
			_, _, err := Start(tx, Request{Caller: "tester", Key: "one more", Quick: true, Spec: link.JobSpec{Command: "true"}})
			return err
		})
		if !errors.Is(err, record.ErrTooMany) {
			t.Errorf("a start past the limit gave %v", err)
		}
		for _, id := range ids[1:] {
			stopJob(t, db, id)
		}
		page, err := Recent(db.Read(t.Context()), "", 2, store.Span{})
		if must(t, err); len(page.Items) != 3 || page.Items[0].ID != ids[0] || page.Items[2].ID != ids[len(ids)-1] {
			t.Errorf("the recent jobs are %+v", page.Items)
		}
	})
}
