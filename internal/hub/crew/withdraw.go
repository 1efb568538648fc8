package crew

import (
	"slices"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// WasGiven reports whether a Worker has been given a Trigger whose kind passes a test.
func WasGiven(r store.Reader, workerID string, test func(record.Kind) bool) (bool, error) {
	kinds, err := store.Column[record.Kind](r, `SELECT DISTINCT t.kind FROM links l JOIN triggers t ON t.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2`, workerID, store.Given)
	return slices.ContainsFunc(kinds, test), err
}

// OnlyReviews reports whether a Worker has been asked for a review by the host's own request, and for nothing else.
func OnlyReviews(r store.Reader, workerID string) (bool, error) {
	reviews, err := WasGiven(r, workerID, record.Kind.IsReviewRequest)
	if err != nil || !reviews {
		return false, err
	}
	if ruled, err := store.Occurred(r, ruledKey(workerID)); err != nil || ruled.TriggerID != "" {
		return false, err
	}
	more, err := WasGiven(r, workerID, func(kind record.Kind) bool {
		return kind.IsRequest() && !kind.IsReviewRequest() || kind == KindSchedule || kind == KindWatch
	})
	return !more, err
}

// NoteRule records that a rule chose a Worker's task for a request for a review, so that may be more than a review.
func NoteRule(tx *store.Tx, workerID string, t record.Trigger) error {
	if !t.Kind.IsReviewRequest() {
		return nil
	}
	return store.MarkOccurred(tx, ruledKey(workerID), store.Occurrence{TriggerID: t.ID})
}

func ruledKey(workerID string) string { return store.Fingerprint("ruled", workerID) }

// Withdraw stops those of a topic's Workers that have yet to finish a request of one of these kinds.
// One that is done keeps the topic, and so still hears of comments on its work.
func Withdraw(tx *store.Tx, thread record.Thread, kinds []record.Kind, cause record.Trigger) error {
	seated, err := Seated(tx, thread)
	if err != nil {
		return err
	}
	slices.Reverse(seated) // A part comes before the Worker whose stop would take it along.
	return store.ForEach(seated, func(w record.Worker) error {
		asked, err := WasGiven(tx, w.ID, func(kind record.Kind) bool { return slices.Contains(kinds, kind) })
		if err != nil || !asked || w.State == record.WorkerDone {
			return err
		}
		return Stop(tx, w, "because "+cause.ID+" took its request back")
	})
}
