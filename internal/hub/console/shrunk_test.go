package console

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestAShrunkLogSaysSoWhereverItIsOpened(t *testing.T) {
	db := storetest.Open(t)
	v, w := crowded(t, db, 1, 5000)
	storetest.Exec(t, db, `UPDATE jobs SET ended = 1, status = 'done'`)
	digest := func([]byte) string { return "it went well" }
	if err := errors.Join(jobs.Shrink(t.Context(), db, w.job), store.ShrinkBody(t.Context(), db, record.Trigger{ID: w.trigger}, digest)); err != nil {
		t.Fatal(err)
	}
	for _, id := range []string{w.trigger, w.job} {
		for _, query := range []string{"", "?from=20000", "?before=20000", "?find=line"} {
			if page := v.page(id+query, http.StatusOK); !strings.Contains(page, "Only a digest is left") {
				t.Errorf("%s does not say that it has shrunk", id+query)
			}
		}
	}
}
