package schedule

import (
	"testing"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func TestASecondHandRunMarksTheWorkerThatItWakes(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		asked := must(store.Trigger(s.read(), must(s.Intake.Send(t.Context(), intake.Message{From: "owner", Thread: s.thread, Text: "Watch."})).ID))
		owner := must(store.Write(t.Context(), s.DB, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := crew.Start(tx, crew.Order{Origin: asked, Task: "Watch."})
			return w, err
		}))
		for i, secondHand := range []bool{false, true} {
			must(s.add(Schedule{SecondHand: secondHand}, Wish{In: "1h", Text: "Pay."}))
			s.oversleep()
			run := must(recall.Recall(s.read(), "", recall.Query{ID: s.tick()[i].ID}))
			if marked := must(crew.Marked(s.read(), owner.ID)); marked != secondHand || run.Outside != secondHand {
				t.Errorf("second-hand %t: the Worker's mark is %t, and recall gives %+v", secondHand, marked, run)
			}
		}
	})
}
