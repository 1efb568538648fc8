package locate

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestOnlyKnownRepositoriesAreReached(t *testing.T) {
	db := storetest.Open(t)
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [
		{"name": "app", "remotes": [{"server": "github.com", "repo": "acme/app"}, {"server": "code.example", "repo": "acme/mirror"}]}]}')`)
	for repo, outside := range map[string]bool{"acme/heard": false, "acme/noise": true} {
		storetest.Must(t, db, func(tx *store.Tx) (record.Trigger, error) {
			thread, err := store.CreateThread(tx, record.Thread{Key: "github:" + repo + "#1", Repo: repo})
			if err != nil {
				return record.Trigger{}, err
			}
			return store.AppendTrigger(tx, record.Trigger{ThreadID: thread.ID, Source: "github", Outside: outside}, nil)
		})
	}
	hosts := Hosts{
		{Source: "github", Site: channel.Site{Server: "github.com", Repos: []string{"acme/plans"}}},
		{Source: "gitlab", Site: channel.Site{Server: "code.example", MergeRequests: true}},
	}
	const refused = "not a repository that Earshot is set up for"
	for _, c := range []struct {
		Query
		want string
	}{
		{Query{Name: "12"}, "name one of: github:acme/app, github:acme/plans"},
		{Query{Name: "12", Workspace: "box/app"}, "github:acme/app#12"},
		{Query{Name: "12", Workspace: "app", Repo: "acme/plans", Source: "github"}, "github:acme/plans#12"},
		{Query{Name: "Acme/Plans#12"}, "github:acme/plans#12"},
		{Query{Name: "acme/mirror!12"}, "gitlab:acme/mirror!12"},
		{Query{Name: "acme/heard#12"}, "github:acme/heard#12"},
		{Query{Name: "acme/noise#12"}, refused},
		{Query{Name: "12", Repo: "acme/noise", Source: "github"}, refused},
		{Query{Name: "acme/payroll#12"}, refused},
		{Query{Name: "gitlab:acme/heard#12"}, refused},
		{Query{Name: "https://gitlab.com/acme/mirror/-/issues/12"}, refused},
	} {
		c.NoClone = true
		item, err := hosts.Item(db.Read(t.Context()), c.Query)
		got := fmt.Sprint(err)
		if err == nil {
			got = item.Key()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %s, want %s", c.Query, got, c.want)
		}
	}
}
