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

func TestEachNameLeadsToItsHost(t *testing.T) {
	db := storetest.Open(t)
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [
		{"name": "app", "remotes": [{"server": "github-work", "repo": "acme/app"}, {"server": "code.example", "repo": "acme/app"}]},
		{"name": "deep", "remotes": [{"server": "alias", "repo": "acme/tools/deep"}]},
		{"name": "site", "remotes": [{"server": "code.example", "repo": "acme/site"}]},
		{"name": "far", "remotes": [{"server": "bitbucket.org", "repo": "acme/far"}]}]}')`)
	onLab := storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) {
		return store.CreateThread(tx, record.Thread{ID: "thr_mr_3", Key: "gitlab:acme/app!3", Repo: "acme/app", Ref: "refs/merge-requests/3/head"})
	})
	hosts := Hosts{
		{Source: "github", Site: channel.Site{Server: "github.com"}},
		{Source: "gitlab", Site: channel.Site{Server: "code.example", MergeRequests: true}},
	}
	for _, c := range []struct {
		Query
		want string
	}{
		{Query{Name: "PR 12"}, "github:acme/app#12"},
		{Query{Name: "MR 12"}, "gitlab:acme/app!12"},
		{Query{Name: "acme/app!12"}, "gitlab:acme/app!12"},
		{Query{Name: "gitlab:acme/app#12"}, "gitlab:acme/app#12"},
		{Query{Name: "PR 12"}.In(onLab), "gitlab:acme/app!12"},
		{Query{Name: "#12"}.In(onLab), "gitlab:acme/app#12"},
		{Query{Name: "acme/app#12"}.In(onLab), "gitlab:acme/app#12"},
		{Query{Name: "https://github.com/acme/app/pull/12/files"}.In(onLab), "github:acme/app#12"},
		{Query{Name: "https://Code.example:8443/acme/app/-/issues/12#note_1"}, "gitlab:acme/app#12"},
		{Query{Name: "https://code.example/acme/tools/deep/-/merge_requests/12"}, "gitlab:acme/tools/deep!12"},
		{Query{Name: "PR 12", Workspace: "deep"}, "gitlab:acme/tools/deep!12"},
		{Query{Name: "PR acme/site#12"}, "gitlab:acme/site!12"},
		{Query{Name: "thr_mr_3"}, "gitlab:acme/app!3"},
		{Query{Name: "12", Workspace: "far"}, "no token"},
		{Query{Name: "https://gitlab.com/acme/site/-/merge_requests/12"}, "is no remote"},
		{Query{Name: "https://github.com/acme/site/pull/12"}, "is no remote"},
		{Query{Name: "main"}, "is no issue or pull request"},
	} {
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
