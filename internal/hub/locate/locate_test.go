package locate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const addRunner = `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0,
	'{"name": "box", "workspaces": [{"name": "app", "repos": ["sam/app", "acme/app"]}, {"name": "docs", "repos": ["acme/docs"]}]}')`

func TestCodeIsFoundAsPeopleNameIt(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		storetest.Exec(t, db, addRunner)
		for _, thread := range []record.Thread{
			{ID: "thr_pr_12", Key: "a", Repo: "Sam/App", Head: "abc", Ref: "refs/pull/12/head"},
			{ID: "thr_mr_3", Key: "b", Repo: "acme/docs", Head: "def", Ref: "refs/merge-requests/3/head"},
			{ID: "thr_talk", Key: "c"}, {ID: "thr_secret", Key: "d", Head: "abc", PrivateTo: "ann"},
		} {
			storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, thread) })
		}
		hire := func(change string) string {
			origin := storetest.Append(t, db, record.Trigger{Kind: record.KindMessage})
			return storetest.Must(t, db, func(tx *store.Tx) (string, error) {
				w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
				return w.ID, errors.Join(err, tx.Exec(`UPDATE workers SET `+change+` WHERE id = $1`, w.ID))
			})
		}
		done := hire(`runner = 'box', outcome = 'done'`)
		for want, names := range map[string][]string{
			"thr_pr_12 in Sam/App": {"12", " #12", "PR 12", "pr#12", "PR #12", "pull request 12", "sam/app#12", "thr_pr_12",
				"https://host.example/sam/app/pull/12/files", "refs/pull/12/head"},
			"thr_mr_3 in acme/docs":         {"acme/docs!3", "acme/docs#3", "https://host.example/acme/docs/-/merge_requests/3"},
			"refs/pull/12/head in acme/app": {"acme/app#12"},
			"refs/merge-requests/4/head in": {"MR 4", "!4"},
			"release/1.2 in":                {"release/1.2"},
			"pr-12 in":                      {"pr-12"},
			done + " in":                    {done},
			"is no remote":                  {"other/repo#12"},
			"has no code":                   {"thr_talk"},
			"nothing has the ID":            {"thr_secret", "wkr_unknown"},
			"has not begun":                 {hire(`runner = ''`)},
			"delivered nothing":             {hire(`runner = 'box'`)},
			"names no code":                 {"--upload-pack=x", "a b", "main~1", "a..b", "trg_aaaaaaaaaaaa", "a\x00", "https://host.example/x"},
		} {
			for _, name := range names {
				from, err := Find(t.Context(), db, nil, Query{Name: name})
				got := from.String() + " in " + from.Repo
				if record.Refused(err) {
					got = err.Error()
				}
				if !strings.Contains(got, want) {
					t.Errorf("%q gives %s (%v), want %s", name, got, err, want)
				}
			}
		}
	})
}

// A forge has every pull request, each by a stranger, unless it has a fault.
type forge struct {
	channel.Forge
	fault error
}

func (f *forge) Pull(_ context.Context, repo string, number int) (channel.Pull, error) {
	return channel.Pull{Thread: channel.Thread{
		Key: fmt.Sprint("host:", repo, "#", number), Author: "mallory", Repo: repo, Head: "abc", Base: "release", Moved: true,
		Ref: fmt.Sprintf("refs/pull/%d/head", number),
	}}, f.fault
}

func TestAnUnknownPullRequestIsLookedUp(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		storetest.Exec(t, db, addRunner)
		server := &forge{}
		cfg := config.NewLive(&config.Config{})
		in := &intake.Intake{DB: db, Config: cfg, People: access.NewDirectory(cfg), Secrets: new(redact.Set)}
		host := Hosts{{Intake: in, Source: "host", Forge: server, Site: channel.Site{Repos: []string{"acme/app"}}}}
		from, err := Find(t.Context(), db, host, Query{Name: "PR 7"})
		thread, _ := store.Thread(db.Read(t.Context()), from.ThreadID)
		if err != nil || thread.Repo != "acme/app" || thread.Head != "abc" || thread.Base != "release" || !thread.Outside {
			t.Errorf("its Thread is %+v (%v)", thread, err)
		}
		if other, err := Find(t.Context(), db, host, Query{Name: "7", Workspace: "docs", Repo: "acme/app"}); other.Repo != "acme/docs" {
			t.Errorf("in another workspace it is %+v (%v)", other, err)
		}
		heard := record.Thread{ID: "thr_mr_9", Key: "gitlab:acme/app!9", Repo: "acme/app", Ref: "refs/merge-requests/9/head"}
		storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, heard) })
		if other, err := Find(t.Context(), db, host, Query{Name: "MR 9"}); other.ThreadID != heard.ID {
			t.Errorf("one of a host with no token is %+v (%v)", other, err)
		}
		server.fault = errors.New("404")
		if again, err := Find(t.Context(), db, host, Query{Name: "7"}); again != from {
			t.Errorf("with the host away it is %+v (%v)", again, err)
		}
		if _, err := Find(t.Context(), db, host, Query{Name: "8"}); !record.Refused(err) {
			t.Errorf("one that is not there gives %v", err)
		}
	})
}
