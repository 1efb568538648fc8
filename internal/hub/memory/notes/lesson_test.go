package notes_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/notes"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// shop has a runner offer that workspace, and returns a way to add lessons to it.
func shop(t *testing.T, db *store.DB, code string) func(notes.Draft) record.Note {
	offered := link.Workspace{Name: "shop", Identity: link.Identity{Folder: "f", Code: code}}
	info := rt.Must(json.Marshal(link.Info{Name: "box", Workspaces: []link.Workspace{offered}}))
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', FALSE, 0, $1)
		ON CONFLICT (name) DO UPDATE SET info = $1`, string(info))
	scope := rt.Must(notes.ScopeNamed(db.Read(t.Context()), "shop"))
	return func(d notes.Draft) record.Note {
		d.Scope = scope
		return storetest.Must(t, db, func(tx *store.Tx) (record.Note, error) { return notes.Add(tx, d) })
	}
}

func hints(t *testing.T, db *store.DB, task, privateTo string) string {
	origin := rt.Say(t, db, rt.Thread(t, db, record.Thread{}), "please")
	w := record.Worker{Runner: "box", Workspace: "shop", Origin: origin, Task: task, PrivateTo: privateTo}
	return strings.Join(rt.Must(notes.Lessons(db.Read(t.Context()), w)).Lines, "\n")
}

func TestAWorkerGetsTheFewLessonsThatMatter(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		add := shop(t, db, "")
		add(notes.Draft{Text: "The tests need APP_ENV=test."})
		add(notes.Draft{Text: "Invoices render only with wkhtmltopdf."})
		add = shop(t, db, "forge.example/acme/shop") // it has got a remote since
		for i := range 40 {
			add(notes.Draft{Text: fmt.Sprintf("The service %d listens on port %d.", i, 8000+i)})
		}
		got := hints(t, db, "Fix the rounding in invoices.", "")
		lines := strings.Split(got, "\n")
		for i, want := range []string{"wkhtmltopdf", "APP_ENV", "8039", "8038", "8037", "search finds them"} {
			if len(lines) != 6 || !strings.Contains(lines[i], want) {
				t.Fatalf("line %d lacks %q:\n%s", i, want, got)
			}
		}
		for i := range 5 {
			add(notes.Draft{Text: fmt.Sprint(i, strings.Repeat(" invoices", 54))})
		}
		if got := hints(t, db, "invoices", ""); window.Tokens(got) > 420 {
			t.Errorf("they take %d tokens", window.Tokens(got))
		}
	})
}

func TestAPrivateLessonStaysPrivate(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		add, room := shop(t, db, ""), store.RoomPrefix+"slack:C1"
		add(notes.Draft{Text: "Hers.", PrivateTo: "ada"})
		add(notes.Draft{Text: "The room's.", Cites: []string{rt.Say(t, db, rt.Thread(t, db, record.Thread{Key: "slack:C1"}), "hi")}})
		if err := forget.Seclude(t.Context(), db, channel.Seclusion{Room: "slack:C1"}); err != nil {
			t.Fatal(err)
		}
		for viewer, want := range map[string]string{"": "", "bob": "", "ada": "Hers.", room: "The room's."} {
			if _, got, _ := strings.Cut(hints(t, db, "work", viewer), ": "); got != want {
				t.Errorf("%q is shown %q, want %q", viewer, got, want)
			}
		}
	})
}

func TestARequestInPrivateEndsASharedNoteAndStaysPrivate(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		add := func(d notes.Draft) (record.Note, error) {
			return store.Write(t.Context(), db, func(tx *store.Tx) (record.Note, error) { return notes.Add(tx, d) })
		}
		shared := rt.Must(add(notes.Draft{Text: "Use tabs.", Author: "ada"}))
		d := notes.Draft{Text: "Forget the rule about tabs.", Replaces: shared.ID, Author: "ada", Viewer: "ada", PrivateTo: "ada"}
		if _, err := add(d); !record.Refused(err) {
			t.Errorf("a private Note replaces a shared one: %v", err)
		}
		d.Ends = true
		rt.Must(add(d))
		seen := rt.Must(notes.List(db.Read(t.Context()), "bob", notes.Filter{All: true}, store.Span{})).Items
		if len(seen) != 1 || seen[0].State != record.NoteRemoved {
			t.Errorf("others see %+v", seen)
		}
	})
}

func TestStoredNotesGetTheirPerson(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old := rt.Must(store.OpenUpTo(t.Context(), location, 30))
		for i, m := range [][]string{{"api", "bob", "ok"}, {"github", "Ada-GH", "so, never deploy on fridays"}, {"github", "ada", "use tabs"}} {
			storetest.Exec(t, old, `INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate,
				gate_reason, reply_channel, reply_to, url, commit_sha, text_size, attached_size, summary, text)
				VALUES ($1, '', $2, 'message', $3, $4, FALSE, '', 0, '', '', '', '', '', '', 0, 0, '', $5)`, fmt.Sprint("trg_", i), i, m[0], m[1], m[2])
		}
		for i, n := range [][]string{
			{"router", "Never deploy on Fridays.", "trg_0", "trg_1"}, {"router", "Indent by tab.", "trg_2"}, {"owner", "Mine.", "trg_0"},
			{"router", "Approved."},
		} {
			id := fmt.Sprint("nte_", i)
			storetest.Exec(t, old, `INSERT INTO notes VALUES ($1, $2, $2, '', FALSE, 'active', '', FALSE, $3, 0, 0, $4)`, id, i+1, n[0], n[1])
			storetest.Write(t, old, func(tx *store.Tx) error { return store.AddLinks(tx, id, store.Cites, n[2:]...) })
		}
		_ = old.Close()
		db := storetest.OpenAt(t, location)
		storetest.Write(t, db, func(tx *store.Tx) error {
			return store.SetNames(tx, map[string]config.Person{"ada": {Handles: map[string]string{"github": "ada-gh"}}})
		})
		var got []string
		for _, note := range rt.Must(notes.List(db.Read(t.Context()), "", notes.Filter{}, store.Span{})).Items {
			got = append(got, note.Person)
		}
		if want := []string{"ada", "github:ada", "owner", ""}; !slices.Equal(got, want) {
			t.Errorf("they are from %q, want %q", got, want)
		}
	})
}
