package runner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/link"
)

const listing = "find . -type f ! -path '*/.git/*' | LC_ALL=C sort | xargs"

func TestAPlainFolderChangesOnlyOnApply(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, `echo only >thesis.txt; printf 'a\r\nb\n' >mixed.txt; echo '* text=auto' >.gitattributes; echo 'password: `+filePassword+`' >db.yml
		mkdir node_modules; touch node_modules/x; git init -q app; cd app; seq 9 >README; echo out >.gitignore; git add .; git commit -qm app
		echo uncommitted >>README; touch out; git init -q deep; touch deep/file`)
	r := newRig(t, dir, "")
	const state = "find . -type f | sort | xargs cksum"
	before := r.user(state)
	notice := r.prepare(link.PrepareRequest{}).Notice
	contains(t, notice, "not a git repository")
	contains(t, notice, "db.yml")
	equal(t, r.worker(listing), "./.gitattributes ./app/.gitignore ./app/README ./app/deep/file ./mixed.txt ./thesis.txt")
	r.worker("rm thesis.txt; printf 'c\\r\\n' >>mixed.txt; " + replace("1", "one", "app/README"))
	branch := r.deliver()
	equal(t, branch.Name+branch.Stat, "3 files changed, 2 insertions(+), 2 deletions(-)")
	equal(t, r.user(state), before)

	r.user(replace("5", "five", "app/README"))
	_, err := r.applyAs(link.ApplyRequest{Commit: true})
	refused(t, err, "not a git repository")
	r.apply()
	equal(t, r.user("test ! -e thesis.txt; tr '\\r\\n' rn <mixed.txt; xargs <app/README"), "arnbncrnone 2 3 4 five 6 7 8 9 uncommitted")

	r.user("echo later >later.txt")
	contains(t, r.sync(link.From{}), "main ")
	r.worker("git rebase -q main; echo more >>later.txt")
	r.deliver()
	equal(t, strings.Join(r.apply().Files, " "), "later.txt")
}

func TestAFolderThatItsRepositoryIgnoresIsPlain(t *testing.T) {
	r := newRig(t, filepath.Join(newRepo(t, "mkdir out; echo out/ >.gitignore"), "out"), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo 'password: " + testPassword + "' >compose.yml")
	r.deliver()
	equal(t, r.user("ls"), "")
	r.apply()
	next := r.as("wkr_next")
	next.prepare(link.PrepareRequest{})
	equal(t, next.worker("ls"), "compose.yml")
}

func TestAPlainFolderThatIsTooLargeOrPrivateIsRefused(t *testing.T) {
	large, home := t.TempDir(), t.TempDir()
	for i := range 11 {
		name := filepath.Join(large, fmt.Sprint(i))
		check(t, errors.Join(os.WriteFile(name, nil, 0o600), os.Truncate(name, 49<<20)))
	}
	t.Setenv("HOME", home)
	for dir, want := range map[string]string{large: "too large to copy", home: "home folder"} {
		_, err := newRig(t, dir, "").Prepare(t.Context(), link.PrepareRequest{Fence: fence})
		refused(t, err, want)
	}
}
