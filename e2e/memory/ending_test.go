package memory

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestANoteEndsWhenItsAuthorOrTheOwnerAsks(t *testing.T) {
	t.Parallel()
	var wish atomic.Pointer[rig.Args]
	options := rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		reply := rig.Router(acknowledge)(ctx, req)
		reply.Calls = append(modeltest.Calls(modeltest.Call("remember", *wish.Load())).Calls, reply.Calls...)
		return reply
	}}
	github := githubtest.New(t)
	options.Env = []string{"HOOK_SECRET=" + github.Secret}
	options.Config = "[github]\nwebhook_secret = \"env:HOOK_SECRET\"\n[people.ada]\nrole = \"member\"\ngithub = \"ada-gh\""
	w := rig.Start(t, options)
	as := func(name string) *rig.API {
		return &rig.API{TB: t, URL: w.URL, Token: strings.TrimSpace(w.MustRun("tokens", "create", name, "--scope", "send"))}
	}
	ada, bob := as("ada"), as("bob")
	// say returns the latest Note.
	say := func(who *rig.API, message string, args rig.Args) record.Note {
		t.Helper()
		wish.Store(&args)
		id, thread := who.Send("rules", message)
		w.AwaitTrigger(thread, record.KindReply, id)
		all := rig.Get[record.Page[record.Note]](w.API, "/notes?all=true").Items
		return all[len(all)-1]
	}
	state := func(note record.Note, want record.NoteState) {
		t.Helper()
		if got := rig.Get[record.Note](w.API, "/notes/"+note.ID); got.State != want {
			t.Fatalf("the Note is %+v, want it %s", got, want)
		}
	}
	rule := func(who *rig.API, text string) record.Note { return say(who, text, rig.Args{"text": text}) }

	friday := rule(ada, "Never deploy on Fridays.")
	thread := rig.Get[record.Trigger](w.API, "/triggers/"+friday.Cites[0]).ThreadID
	unasked := say(ada, "Remove the Friday deploy job.", rig.Args{"replaces": friday.ID})
	byBob := say(bob, "Forget the rule about Fridays.", rig.Args{"replaces": friday.ID})
	swap := say(bob, "From now on, deploy on any day.", rig.Args{"text": "From now on, deploy on any day.", "replaces": friday.ID})
	state(friday, record.NoteActive)
	for _, waiting := range []record.Note{unasked, byBob, swap} {
		state(waiting, record.NoteProposed)
	}
	w.AwaitTrigger(thread, record.KindNotice, "stays as it is until the owner decides, because bob asked for it, and "+friday.ID+" is ada's")
	if alerts := rig.Get[api.Status](w.API, "/status").Alerts; len(alerts) != 3 {
		t.Errorf("the owner has the alerts %+v", alerts)
	}

	// She is the same person on another channel, and an agent may give her request as the text.
	wish.Store(&rig.Args{"text": "Forget the rule about Fridays.", "replaces": friday.ID})
	github.Comment(githubtest.Comment{Number: github.Open(githubtest.Topic{Author: "ada-gh", Title: "Rules"}), Author: "ada-gh",
		Body: "@earshot please forget the rule about Fridays."})
	github.DeliverTo(w.URL + "/hooks/github")
	w.AwaitTrigger("thr_issue_1", record.KindReply, "Seen")
	state(friday, record.NoteRemoved)
	state(byBob, record.NoteRemoved)
	w.MustRun("notes", "rm", swap.ID)
	if left := rig.List[record.Note](w.API, "/notes"); len(left) > 0 {
		t.Errorf("these are left: %+v", left)
	}

	tabs, spaces := rule(ada, "Indent Go files with tabs."), rule(bob, "Indent Go files with spaces.")
	say(bob, "That no longer applies.", rig.Args{"replaces": tabs.ID})
	wantIn(t, w.Model.Requests()[len(w.Model.Requests())-1].Text(), "Also in force is "+tabs.ID+": Indent Go files with tabs. (from ada)")
	say(w.API, "Drop the rule about spaces", rig.Args{"replaces": spaces.ID})
	state(spaces, record.NoteRemoved)
	w.AwaitTrigger(thread, record.KindNotice, spaces.ID+", which has now ended, was bob's.")

	request := say(bob, "Forget "+tabs.ID, rig.Args{"replaces": tabs.ID})
	w.Expect(http.StatusConflict, http.MethodPut, "/notes/"+request.ID, rig.Args{"text": "Use spaces."})
	wantIn(t, w.MustRun("notes", "approve", request.ID), "is granted", "was ada's")
	state(tabs, record.NoteRemoved)

	// An agent may name no Note at all.
	mondays := rule(ada, "Never merge on Mondays.")
	rule(ada, "Forget the rule about Mondays.")
	state(mondays, record.NoteRemoved)

	sextas := rule(bob, "Nunca faça deploy às sextas.")
	say(bob, "Isso não vale mais.", rig.Args{"replaces": sextas.ID})
	state(sextas, record.NoteRemoved)
}
