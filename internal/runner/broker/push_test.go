package broker

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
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
	r.want(r.do("PATCH", r.base()+"/repos/acme/app/git/refs/heads/main", "{}"), "approval is pending")
}
