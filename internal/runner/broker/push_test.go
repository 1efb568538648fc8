package broker

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/testenv"
)

func TestGitFetchesAndCannotPush(t *testing.T) {
	dir := t.TempDir()
	backend := &cgi.Handler{Path: testenv.Program(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=app"}}
	secret := rand.Text()
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if user, password, _ := request.BasicAuth(); user != "x-access-token" || password != secret {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		body := must(io.ReadAll(request.Body)) // CGI takes no chunked body.
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		backend.ServeHTTP(w, request)
	}, credential(func(c *config.Credential) {
		*c = config.Credential{Value: c.Value, CAFile: c.CAFile, Preset: "github", URL: "https://git.example.com/api/v3", Repos: []string{"acme/app"}}
	}))
	r.secret.Store(secret)
	git := func(script string) string { return r.shell(dir, "git", "set -e; "+script) }
	r.want(git(`git config --global user.email a@example.com; git config --global user.name a
		git init -q -b main first; cd first; head -c 1200000 /dev/urandom >large; git add large; git commit -qm one; cd ..
		git clone -q --bare first acme/app.git; git clone -q https://git.example.com/acme/app.git clone
		git clone -q $KEY_GIT_URL/acme/app.git second; cmp first/large clone/large; cmp first/large second/large`), "exit: <nil>")
	for _, to := range []string{"origin HEAD:refs/heads/earshot/" + worker, "origin HEAD:main", "$KEY_GIT_URL/acme/app.git HEAD:refs/tags/v1"} {
		r.want(git("cd clone; git commit -q --allow-empty -m more; git push "+to), "A job cannot push", "publish", "exit status")
	}
	r.want(git("git -C acme/app.git log --all --format='<%s%d>'"), "<one (HEAD -> main)>\nexit")
	r.want(fmt.Sprint(r.outside()), "[]")
	r.want(git("git ls-remote https://git.example.com/acme/other.git"), `repos = ["acme/app", "acme/other"]`)
	r.want(r.do("DELETE", "https://git.example.com/api/v3/repos/acme/app", ""), "DELETE /repos/acme/app\"]")
	r.want(r.do("PATCH", r.base()+"/repos/acme/app/issues/1", "{}"), "approval is pending")
}

func TestNoRuleOrApprovalLetsAJobWriteRefs(t *testing.T) {
	everything := func(preset string) *rig {
		return newRig(t, nil, credential(func(c *config.Credential) {
			c.Preset, c.Allow, c.Ask, c.Trusted = preset, []string{"* /**"}, []string{}, new(true)
		}))
	}
	try := func(r *rig, base, want string, requests ...string) {
		t.Helper()
		for _, request := range requests {
			method, rest, _ := strings.Cut(request, " ")
			path, body, _ := strings.Cut(rest, " ")
			r.want(request+r.do(method, base+path, body), want)
		}
	}
	pushes := []string{
		"GET /a/b.git/info/refs?service=git-receive-pack", "GET /a/b/info/refs?x=1&service=git%2Dreceive-pack", "POST /a/b/c.git/git-receive-pack",
		"POST /a/b/Git-Receive-Pack/", "POST /a/b%2Fgit-receive-pack", "PUT /a/b.git/refs/heads/main",
	}
	r := everything("github")
	try(r, api, "no_push", append(pushes,
		"PUT /repos/a/b/contents/.github/workflows/ci.yml", "DELETE /repos/a/b/contents/x", "POST /repos/a/b/git/refs", "POST /repos/a/b/git/blobs",
		"PATCH /repos/a/b/git/refs/heads%2Fmain", "POST /repositories/7/merges", "PUT /repos/a/b/pulls/1/merge", "POST /repos/a/b/branches/x/y/rename",
		`POST /graphql {"query":"mutation { c: createCommitOnBranch (input: $i) { clientMutationId } }"}`,
		`POST /graphql {"query":"mutation{\u0075pdateRefs#\n(input:$i){x}}","Query":"{x}"}`,
	)...)
	r.wantHits(0)
	try(r, api, " 200 ", "GET /repos/a/b/contents/x", "POST /repos/a/b/issues/1/comments", "POST /repos/a/git/issues",
		`POST /graphql {"query":"mutation { addComment(input: $i) { x } }","variables":{"body":"Use createRef() here"}}`)

	r = everything("")
	try(r, api, "no_push", append(pushes, "PUT /api/v3/repos/a/b/contents/x", "POST /api/v4/projects/a%2Fb/repository/commits", "PUT /api/v4/projects/7/repository/files/x")...)
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}, Hosts: []string{"git.example.com:80"}, Downloads: []string{"npm.example.com"}})
	try(r, "http://git.example.com", "no_push", pushes...)
	try(r, "https://npm.example.com", "no_push", pushes...)
	r.want(r.shell(t.TempDir(), "curl", "curl -sS --proxytunnel -d x http://git.example.com/a/b.git/git-receive-pack"), "A job cannot push")
	r.wantHits(0)
	try(r, api, " 200 ", "POST /a/b.git/git-upload-pack", "PUT /repos/a/b/contents/x", "POST /api/v4/projects/7/repository/commits/abc/comments")
}
