package console

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

const shownCommit = "3f9c2a71b0de3f9c2a71b0de3f9c2a71b0de3f9c"

// An applier is a runner with one patch, on no branch.
type applier struct {
	link.Runner
	asked link.ApplyRequest
}

func (*applier) Describe(context.Context) (link.Info, error) { return link.Info{Name: "box"}, nil }

func (*applier) Watch(ctx context.Context, _ string) (link.State, error) {
	<-ctx.Done()
	return link.State{}, ctx.Err()
}

func (*applier) Diff(context.Context, string) (link.Patch, error) {
	return link.Patch{Commit: shownCommit, Diff: "diff --git a/a b/a\n@@ -1 +1 @@\n+new\n"}, nil
}

func (a *applier) Apply(_ context.Context, req link.ApplyRequest) (link.Patch, error) {
	a.asked = req
	return link.Patch{}, nil
}

func TestApplyTakesTheCommitThatWasShown(t *testing.T) {
	db, runner := storetest.Open(t), &applier{}
	s := newSite(t, db)
	connection, err := s.API.Runners.Admit(t.Context(), runner, runners.Caller{Identity: "box"})
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = connection.Serve(t.Context()) })
	t.Cleanup(serving.Wait)
	origin := storetest.Append(t, db, record.Trigger{Kind: record.KindMessage})
	id := storetest.Must(t, db, func(tx *store.Tx) (string, error) {
		w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
		return w.ID, err
	})
	storetest.Exec(t, db, `UPDATE workers SET runner = 'box', outcome = 'done', has_changes = TRUE`)
	v := s.signIn(s.owner)
	if !strings.Contains(v.page("work", http.StatusOK), "/ui/diff/"+id) ||
		!strings.Contains(v.page("diff/"+id, http.StatusOK), `name="reviewed" value="`+shownCommit) {
		t.Error("the changes are not offered, or not with their commit")
	}
	if v.do("apply", url.Values{"id": {id}, "reviewed": {shownCommit}}); runner.asked.Reviewed != shownCommit {
		t.Errorf("the console asked %+v", runner.asked)
	}
	for body, want := range map[string]link.ApplyRequest{
		"": {Worker: id}, "{}": {Worker: id}, `{"reviewed": "--all"}`: {},
		`{"reviewed": "3f9c2a7", "commit": true}`: {Worker: id, Reviewed: "3f9c2a7", Commit: true},
	} {
		runner.asked = link.ApplyRequest{}
		req, answer := httptest.NewRequest(http.MethodPost, localURL+"/workers/"+id+"/apply", strings.NewReader(body)), httptest.NewRecorder()
		req.Header.Set("Authorization", "Bearer "+s.owner)
		if s.API.ServeHTTP(answer, req); runner.asked != want {
			t.Errorf("%q asked %+v: %s", body, runner.asked, answer.Body)
		}
	}
}
