package broker

import (
	"bytes"
	"crypto/rand"
	"io"
	"net/http"
	"net/http/cgi"
	"testing"

	"earshot/internal/config"
	"earshot/internal/testenv"
)

func TestGitPushesOnlyItsOwnBranch(t *testing.T) {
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
		git init -q --bare -b main acme/app.git; git clone -q https://git.example.com/acme/app.git clone; cd clone
		head -c 1200000 /dev/urandom >large; git add large; git commit -qm one; git push origin HEAD:refs/heads/earshot/one`), "exit: <nil>")
	for _, refs := range []string{"HEAD:refs/heads/main", "HEAD:refs/tags/v1", "HEAD:refs/heads/earshot/one HEAD:refs/heads/earshot/one2"} {
		r.want(git("cd clone; git commit -q --allow-empty -m more; git push origin "+refs), "remote rejected", "only to your own branch, earshot/one")
	}
	r.want(git("git -C acme/app.git for-each-ref --format='<%(refname)>' | tr -d '\n'; git -C acme/app.git for-each-ref | wc -l | tr -d ' '"), "<refs/heads/earshot/one>1\n")
	r.want(git("git clone -q -b earshot/one $KEY_GIT_URL/acme/app.git second; cmp clone/large second/large"), "exit: <nil>")
	r.want(git("git ls-remote https://git.example.com/acme/other.git"), `repos = ["acme/app", "acme/other"]`)
	r.want(r.do("DELETE", "https://git.example.com/api/v3/repos/acme/app", ""), "DELETE /repos/acme/app\"]")
	r.want(r.do("PATCH", r.base()+"/repos/acme/app/git/refs/heads/main", "{}"), "approval is pending")
}
