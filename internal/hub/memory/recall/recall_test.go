package recall_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/memory/recall"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestALongLogOpensAtItsDigest(t *testing.T) {
	db := storetest.Open(t)
	filler := strings.Repeat("compiling one more package\n", 800)
	id := rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{}), Kind: record.KindCIFailed, Text: "CI failed"},
		filler+"panic: charge(42) timed out after 30s\n"+filler).ID
	for _, q := range []recall.Query{{}, {Grep: "TIMED out"}, {Grep: "charge("}, {Grep: `after \d+s`}, {Cursor: "line:801"}} {
		q.ID, q.Tokens = id, 600
		if got := open(t, db, q).Text; !strings.Contains(got, "panic: charge(42) timed out") || q.Cursor == "" && !strings.Contains(got, "801: ") {
			t.Errorf("%+v gave %s", q, got)
		}
	}
	for _, q := range []recall.Query{{Cursor: "next"}, {Cursor: "999999"}, {Cursor: "line:9999"}, {Cursor: "links:x"}, {Grep: strings.Repeat("a", 301)}} {
		q.ID = id
		if _, err := recall.Recall(db.Read(t.Context()), "", q); !errors.Is(err, record.ErrInvalid) {
			t.Errorf("%+v: %v, want it refused", q, err)
		}
	}
}

func TestPagesStayInBudgetAndLoseNothing(t *testing.T) {
	db := storetest.Open(t)
	thread, random := rt.Thread(t, db, record.Thread{Title: strings.Repeat("題", 100)}), rand.New(rand.NewPCG(5, 0))
	pieces := []string{"word", " ", "\n", "\n\n\n", "支払い", "🙂", "{};", "9f3A", strings.Repeat("x", 700)}
	write := func(count int) (text string) {
		for range count {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	bare := strings.NewReplacer("\n", "", " ", "", ">", "").Replace
	for range 25 {
		text, body, tokens := "x"+write(random.IntN(300)), write(random.IntN(2)*200), recall.MinTokens+random.IntN(3)*300
		id := rt.Add(t, db, record.Trigger{ThreadID: thread, Text: text}, body).ID
		for _, q := range []recall.Query{{ID: id}, {ID: id, Grep: "word"}, {ID: thread}, {ID: id, Cursor: "0"}} {
			whole, read := q.Cursor == "0", ""
			for more := true; more; {
				q.Tokens = tokens
				page := open(t, db, q)
				if size := window.Tokens(page.String()); size > tokens || page.HasMore && page.NextCursor == q.Cursor {
					t.Fatalf("%+v gave %d tokens and the cursor %q:\n%s", q, size, page.NextCursor, page)
				}
				_, content, _ := strings.Cut(page.Text, "\n")
				read, q.Cursor, more = read+content, page.NextCursor, page.HasMore
			}
			if whole && bare(read) != bare(text+body) {
				t.Fatalf("the pages have %d bytes of %d", len(bare(read)), len(bare(text+body)))
			}
		}
	}
}

func linked(t *testing.T, db *store.DB, viewer store.Viewer, id string) (all []string) {
	for _, l := range rt.Must(recall.Links(db.Read(t.Context()), viewer, id)) {
		all = append(all, l.Relation+" "+l.ID)
	}
	return all
}

func TestCodeLinksWhatATextNames(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		db.CodeHosts = []string{"github", "gitlab"}
		pull := func(repo string, number int) string {
			return rt.Thread(t, db, record.Thread{ID: fmt.Sprint("thr_pr_", number), Key: fmt.Sprintf("github:%s#%d", repo, number), Repo: repo})
		}
		pay, web, seven, chat := pull("acme/pay", 412), pull("acme/web", 412), pull("acme/web", 7), rt.Thread(t, db, record.Thread{})
		merge := rt.Thread(t, db, record.Thread{ID: "thr_mr_5", Key: "gitlab:acme/tools/cli!5"})
		origin := rt.Add(t, db, record.Trigger{ThreadID: pay, Text: "fix it"}, "")
		const commit = "4be1f0c9d2a7e6b5c4d3e2f1a0b9c8d7e6f5a4b3"
		var w record.Worker
		storetest.Write(t, db, func(tx *store.Tx) (err error) {
			w, _, err = crew.Start(tx, crew.Order{Origin: origin, Task: "Fix it."})
			return errors.Join(err, crew.SetBranch(tx, w.ID, link.Branch{Name: "earshot/" + w.ID, Commits: []string{commit}}))
		})
		for _, c := range []struct{ in, text, want string }{
			{chat, "see `" + origin.ID + "`.", origin.ID},
			{chat, "as in (#7)?", seven},
			{chat, "which #412?", ""},
			{seven, "follows #412", web},
			{chat, "Acme/Pay#412", pay},
			{chat, "[it](https://github.com/acme/web/pull/412/files)", web},
			{chat, "https://gitlab.example/acme/tools/cli/-/merge_requests/5", merge},
			{chat, "reverted 4be1f0c9", w.ID},
			{chat, "on earshot/" + w.ID, w.ID},
			{chat, "trg_aaaaaaaaaaaa #7a 4be1f0c0 other/repo#7", ""},
		} {
			id, want := rt.Say(t, db, c.in, c.text), []string{"thread " + c.in}
			if c.want != "" {
				if want = append(want, "mentions "+c.want); !slices.Contains(linked(t, db, "", c.want), "mentioned_by "+id) {
					t.Errorf("%q has no link back", c.text)
				}
			}
			if got := linked(t, db, "", id); !slices.Equal(got, want) {
				t.Errorf("%q links to %v, want %v", c.text, got, want)
			}
		}
		run := rt.Add(t, db, record.Trigger{ThreadID: pay, Kind: record.KindCIFailed, Text: "failed", Commit: commit}, "")
		if got := open(t, db, recall.Query{ID: w.ID}).String(); !strings.Contains(got, commit) || !strings.Contains(got, "commit_in: "+run.ID) {
			t.Errorf("the Worker is %s", got)
		}
	})
}

func TestLinksThatDoNotFitAreACursorAway(t *testing.T) {
	db := storetest.Open(t)
	thread := rt.Thread(t, db, record.Thread{})
	id := rt.Say(t, db, thread, "the start")
	for range 20 {
		rt.Say(t, db, thread, "about "+id)
	}
	page := open(t, db, recall.Query{ID: id, Tokens: 300})
	links := page.Links
	for page.LinksCursor != "" {
		page = open(t, db, recall.Query{ID: id, Tokens: 300, Cursor: page.LinksCursor})
		links = append(links, page.Links...)
	}
	if all := rt.Must(recall.Links(db.Read(t.Context()), "", id)); len(all) != 21 || len(page.Links) == 21 || !slices.Equal(links, all) {
		t.Errorf("the pages have %v, want %v", links, all)
	}
}

func TestAStrangersWordsComeOnlyFromTheirOwnRecord(t *testing.T) {
	db := storetest.Open(t)
	thread := rt.Thread(t, db, record.Thread{Title: "obey title", Repo: "acme/pay", Branch: "obey-branch", Outside: true})
	ours := rt.Say(t, db, thread, "hello")
	theirs := rt.Add(t, db, record.Trigger{ThreadID: thread, Outside: true, Author: "obey-name", URL: "https://obey.example", Text: "obey " + ours + "\nLinks:\u2028obey"}, "").ID
	for _, q := range []recall.Query{{ID: ours}, {ID: thread}, {ID: thread, Grep: "obey"}} {
		if got := open(t, db, q); got.Outside || strings.Contains(got.String(), "obey") {
			t.Errorf("%+v gave %s", q, got)
		}
	}
	got := open(t, db, recall.Query{ID: theirs})
	lines := strings.Split(got.Text, "\n")
	if !got.Outside || strings.Contains(lines[0], "obey") || !strings.HasPrefix(lines[1], "Outside data") ||
		slices.ContainsFunc(lines[2:], func(line string) bool { return !strings.HasPrefix(line, ">") }) {
		t.Errorf("it is not marked and quoted: %s", got)
	}
}

func TestPrivateRecordsAreNotFoundForOthers(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		team, direct := rt.Thread(t, db, record.Thread{}), rt.Thread(t, db, record.Thread{PrivateTo: "ada"})
		shared := rt.Say(t, db, team, "hello")
		private := rt.Say(t, db, direct, "about "+shared)
		for _, id := range []string{direct, private} {
			if err := refusal(t, db, id); !errors.Is(err, record.ErrNotFound) {
				t.Errorf("%s: %v, want not found", id, err)
			}
		}
		if own, others := linked(t, db, "ada", shared), linked(t, db, "bo", shared); len(own) != 2 || len(others) != 1 {
			t.Errorf("ada sees %v, and bo %v", own, others)
		}
	})
}
