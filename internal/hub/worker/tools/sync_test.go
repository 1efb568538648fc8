package tools

import (
	"strings"
	"testing"

	"earshot/internal/hub/store/storetest"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/record"
)

func TestAWorkerSyncsOnlyFromOneThatItCanSeeAndReach(t *testing.T) {
	db := storetest.Open(t)
	place := func(thread record.Thread, runner string) record.Worker {
		w := hire(t, db, thread, record.KindMessage)
		w.Runner, w.Workspace = runner, "app"
		storetest.Exec(t, db, `UPDATE workers SET runner = $2, workspace = 'app', outcome = 'done' WHERE id = $1`, w.ID, runner)
		return w
	}
	s := Set{Workspace: &workspace.Workspace{Keeper: &workspace.Keeper{DB: db}, Worker: place(record.Thread{}, "box")}}
	near := place(record.Thread{}, "box").ID
	if from, err := s.locate(t.Context(), near); from.Worker != near || err != nil {
		t.Errorf("one beside it gives %+v (%v)", from, err)
	}
	for want, other := range map[string]record.Worker{
		"is you": s.Worker, "out of your reach": place(record.Thread{}, "far"), "nothing has": place(record.Thread{PrivateTo: "ann"}, "box"),
	} {
		if _, err := s.locate(t.Context(), other.ID); !record.Refused(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
