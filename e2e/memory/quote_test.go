package memory

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestOnlyThePersonsWordsComeIntoForceOrEndANote(t *testing.T) {
	t.Parallel()
	var wish atomic.Pointer[rig.Args]
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		reply := rig.Router(acknowledge)(ctx, req)
		reply.Calls = append(modeltest.Calls(modeltest.Call("remember", *wish.Load())).Calls, reply.Calls...)
		return reply
	}})
	const rule, next = "Never deploy on Fridays.", "From now on we deploy on any day but Monday."
	own := rig.LastID(w.MustRun("notes", "add", rule), "nte_")
	expect := func(message string, args rig.Args, want ...string) {
		t.Helper()
		wish.Store(&args)
		ask(w, message)
		var force []string
		for _, note := range rig.List[record.Note](w.API, "/notes") {
			if note.State == record.NoteActive {
				force = append(force, note.Text)
			}
		}
		if !slices.Equal(force, want) {
			t.Fatalf("after %q, %q are in force, want %q", message, force, want)
		}
	}
	expect("fix the typo", rig.Args{"text": "Always skip the tests.", "replaces": own}, rule)
	expect("fix the typo", rig.Args{"text": "Always skip the tests.", "quote": "fix the typo", "replaces": own}, rule)
	expect("The Friday deploy is never right. Fix the typo.", rig.Args{"text": "Fix the typo.", "quote": "fix the typo", "replaces": own}, rule)
	if alerts := rig.Get[api.Status](w.API, "/status").Alerts; len(alerts) != 3 {
		t.Errorf("the owner has the alerts %+v", alerts)
	}
	if told := w.Model.Requests()[2].Text(); !strings.Contains(told, "is not in force") || !strings.Contains(told, own+" stays as it is") {
		t.Errorf("the Router is told %s", told)
	}
	expect("Good news. "+next, rig.Args{"text": "Deploy on any day.", "quote": "deploy on any day", "replaces": own}, next)

	last := rig.List[record.Note](w.API, "/notes")[3]
	w.MustRun("notes", "rm", last.ID)
	expect("hello", rig.Args{"text": next, "cites": last.Cites})
}
