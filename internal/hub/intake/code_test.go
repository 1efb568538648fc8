package intake_test

import (
	"errors"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestAMessageKeepsToItsWorkspace(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		send := func(workspace, key string) (channel.Receipt, error) {
			return s.Send(t.Context(), intake.Message{From: "ann", Thread: "topic", Text: "Work.", Workspace: workspace, Key: key})
		}
		sent := must(store.Trigger(s.read(), must(send("docs", "1")).ID))
		if note := must(store.Value[string](s.read(), `SELECT note FROM mailbox`)); !strings.Contains(note, "workspace docs") {
			t.Errorf("the Router is told %q", note)
		}
		storetest.Exec(t, s.DB, `INSERT INTO runners (name, connected, seen, info)
			VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "app"}, {"name": "docs"}]}')`)
		if _, err := send("dogs", ""); !errors.Is(err, record.ErrInvalid) || !strings.Contains(err.Error(), "box/app, box/docs") {
			t.Errorf("an unknown name gives %v", err)
		}
		if _, err := send("app", "1"); !record.Refused(err) || !must(send("docs", "1")).Duplicate {
			t.Errorf("the same key with another workspace gives %v", err)
		}
		if w := s.start(sent); w.Workspace != "docs" {
			t.Errorf("its Worker is in %q", w.Workspace)
		}
		storetest.Exec(t, s.DB, `UPDATE workers SET runner = 'box'`)
		must(send("box/docs", ""))
		if _, err := send("app", ""); !errors.Is(err, record.ErrConflict) {
			t.Errorf("with an owner in another workspace: %v", err)
		}
	})
}

func TestAnEditMovesThePullRequestsBaseAndCallsForACheck(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		thread := pull(1, "sam")
		thread.Base = "main"
		first := s.submit(comment(thread, "sam"))
		w := s.start(first)
		storetest.Write(t, s.DB, func(tx *store.Tx) error { return crew.SetPull(tx, w.ID, crew.Pull{ThreadID: first.ThreadID}) })
		storetest.Exec(t, s.DB, `UPDATE pulls SET conflict_due = now_ms() + 600000`)
		thread.Base = "release"
		for _, edited := range []bool{false, true} {
			thread.Moved = edited
			base := s.thread(s.submit(channel.Event{Source: "github", Thread: thread, MayConflict: edited})).Base
			due := must(store.Exists(s.read(), `SELECT 1 FROM pulls WHERE conflict_due <= now_ms()`))
			if due != edited || (base == "release") != edited {
				t.Errorf("edited: %v, base: %s, due: %v", edited, base, due)
			}
		}
	})
}
