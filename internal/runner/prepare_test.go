package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"earshot/internal/link"
)

func TestCloneHasUncommittedChangesAndLeavesTheUserAlone(t *testing.T) {
	r := newRig(t, newRepo(t, `
		echo gone >gone.txt; echo '*.json' >.gitignore; echo Be brief. >CLAUDE.md; git add .; git commit -qm second; git tag v1
		rm gone.txt; echo staged >staged.txt; git add staged.txt; echo unstaged >>a.txt; echo new >'ü new.txt'
		mkdir sub; echo A=1 | tee .env sub/.env.local .env.example >staged.env; git add staged.env
		echo '{}' | tee needed.json >other.json; echo private >notes; mkdir -p .git/info; echo notes >>.git/info/exclude
		git init -q nested`), "[workspace]\nsetup = 'make'\ncopy = ['need*.json', 'notes', 'absent']")
	const state = "cksum .git/index; git rev-parse HEAD; ls -A"
	before := r.user(state)
	checkout := r.prepare(link.PrepareRequest{})
	equal(t, r.user(state), before)
	equal(t, checkout.Base, "main at "+checkout.Commit[:7]+" plus uncommitted changes")
	equal(t, checkout.Guidance.Guides[0].Text+checkout.Guidance.Guides[0].Path+checkout.Setup, "Be brief.\nCLAUDE.mdmake")
	contains(t, checkout.Notice, "absent")
	contains(t, checkout.Notice, "nested")

	equal(t, r.worker("LC_ALL=C ls -A | cat | tr '\\n' ,"), ".env.example,.git,.gitignore,CLAUDE.md,a.txt,needed.json,notes,staged.txt,ü new.txt,")
	equal(t, r.worker("tail -1 a.txt; git status --porcelain; git remote; git tag; find .git -type f -links +1"), "unstaged\nv1")
	equal(t, r.worker("grep -rlF '"+r.dir+"' .git || true"), "")

	r.user("echo later >>a.txt")
	r.open()
	again := r.prepare(link.PrepareRequest{})
	again.Machine = checkout.Machine // that is as it is now, and no part of the clone
	if !reflect.DeepEqual(again, checkout) {
		t.Errorf("got %+v, want %+v", again, checkout)
	}
}

func TestRepositoriesOfEveryShapeGoAllTheWayRound(t *testing.T) {
	const history = "git commit -q --allow-empty -m 2; echo x >>a.txt; git commit -qam 3; "
	for name, c := range map[string]struct{ script, folder, inClone string }{
		"no commits":     {"git init -q new; echo x >new/x", "new", "test -f x"},
		"empty":          {"git init -q new", "new", "true"},
		"subfolder":      {"mkdir -p x/y; echo x >x/y/x; echo far >far", "x/y", "test -f x -a -f ../../a.txt -a ! -f ../../far"},
		"shallow":        {history + `git clone -q --depth 1 "file://$PWD" new`, "new", "git log"},
		"partial":        {history + `git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" new; git -C new remote set-url origin /absent`, "new", "grep x a.txt"},
		"linked":         {"git worktree add -q new; echo x >new/x", "new", "test -f x -a -d .git"},
		"detached":       {"git switch -q --detach", ".", "true"},
		"sha256":         {"git init -q --object-format=sha256 new; git -C new commit -q --allow-empty -m 1", "new", "true"},
		"mid-merge":      {"git branch side; echo x >a.txt; git commit -qam x; git switch -q side; echo y >a.txt; git commit -qam y; ! git merge main", ".", "grep '<<<' a.txt"},
		"with submodule": {`git clone -q . new; cd new; git -c protocol.file.allow=always submodule -q add "$OLDPWD" lib; git commit -qm lib`, "new", "test -f lib/a.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, filepath.Join(newRepo(t, c.script), c.folder), "")
			r.prepare(link.PrepareRequest{})
			r.worker(c.inClone + "; echo done >work.txt")
			equal(t, r.deliver().Stat, "1 file changed, 1 insertion(+)")
			_, err := r.tryApply()
			check(t, err)
			equal(t, r.user("cat work.txt"), "done")
		})
	}
}

func TestDataFolderInsideTheWorkspaceStaysFromWorkers(t *testing.T) {
	for _, dir := range []string{t.TempDir(), newRepo(t, "")} {
		r := &rig{t: t, dir: dir, data: filepath.Join(dir, "data")}
		r.open()
		r.user("echo private >data/token")
		r.prepare(link.PrepareRequest{})
		_, err := r.file(link.FileRequest{Op: link.ReadFile, Path: "data/token"})
		refused(t, err, "data/token")
	}
}

func TestMissingCommitIsFetchedFromTheMatchingRemote(t *testing.T) {
	served := t.TempDir()
	upstream := newRepo(t, "")
	dir := t.TempDir()
	sh(t, dir, "git clone -q "+upstream+" .; echo mine >>a.txt")
	commit := sh(t, upstream, "echo pr >pr.txt; git add .; git commit -qm pr; git clone -q --bare . "+served+"/acme/shop.git; cd "+served+
		"/acme/shop.git; git update-ref refs/pull/2/head HEAD; git update-ref HEAD HEAD~; git update-server-info; git rev-parse refs/pull/2/head")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if strings.HasPrefix(req.URL.Path, "/acme/locked") {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.FileServer(http.Dir(served)).ServeHTTP(w, req)
	}))
	defer server.Close()
	sh(t, dir, fmt.Sprintf("git remote set-url origin %s/acme/shop.git; git remote add locked %[1]s/acme/locked", server.URL))
	head, refs := sh(t, dir, "git rev-parse HEAD"), sh(t, dir, "git branch -av")

	for _, repo := range []string{"other/repo", "acme/locked"} {
		r := newRig(t, dir, "")
		checkout := r.prepare(link.PrepareRequest{Repo: repo, From: link.From{Commit: commit, Ref: "refs/pull/2/head"}})
		equal(t, checkout.Commit, head)
		contains(t, checkout.Notice, "could not be had")
		equal(t, r.worker("tail -1 a.txt"), "three")
	}
	r := newRig(t, dir, "")
	equal(t, r.prepare(link.PrepareRequest{Repo: "Acme/Shop", From: link.From{Commit: commit, Ref: "refs/pull/2/head"}}).Commit, commit)
	equal(t, r.worker("cat pr.txt; tail -1 a.txt"), "pr\nthree")
	equal(t, r.user("git branch -av"), refs)
}

func TestLongInstructionsAreCutAndRedacted(t *testing.T) {
	dir := newRepo(t, "echo other >CLAUDE.md")
	check(t, os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte(madeUpKey+strings.Repeat("\nA rule.", 9000)), 0o600))
	sh(t, dir, "git add .; git commit -qm rules")
	checkout := newRig(t, dir, "").prepare(link.PrepareRequest{})
	contains(t, checkout.Guidance.Guides[0].Text, "read AGENTS.md for the rest")
	lacks(t, checkout.Guidance.Guides[0].Text, madeUpKey)
	equal(t, len(checkout.Guidance.Guides[0].Text) < 17<<10, true)
}

func TestDescribe(t *testing.T) {
	dir := newRepo(t, `git remote add a git@forge.example:acme/shop.git; git remote add b https://sam:word@forge.example/group/sub/shop/
		git remote add c ssh://git@forge.example:22/acme/shop; git remote add d /srv/git/local.git`)
	r := newRig(t, dir, fmt.Sprintf("[workspaces.notes]\npath = %q\n[workspaces.shop]\npath = %q\n[jobs.test]\ncommand = 'make test'", t.TempDir(), dir))
	info, err := r.Describe(t.Context())
	check(t, err)
	if shop, notes := info.Workspaces[0].Identity.Folder, info.Workspaces[1].Identity.Folder; shop == "" || shop == notes {
		t.Errorf("the folders are %q and %q", shop, notes)
	}
	info.Workspaces[0].Identity.Folder, info.Workspaces[1].Identity.Folder = "", ""
	equal(t, fmt.Sprint(info.Name, info.Workspaces, info.NamedJobs, info.MaxJobs), "local[{shop [acme/shop group/sub/shop] [{forge.example acme/shop} {forge.example group/sub/shop}] true [] {forge.example/acme/shop }} {notes [] [] false [] { }}] [{test  make test 0s false}] 8")
	_, err = r.Prepare(t.Context(), link.PrepareRequest{Fence: fence, Workspace: "shpo"})
	refused(t, err, "it has: shop, notes")
}
