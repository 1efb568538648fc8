package runner_test

import (
	"strings"
	"testing"

	"earshot/internal/link"
)

// These have no well-known shape, and no runner is told of them.
var (
	filePassword = "fig-" + "1987-kiwi"
	testPassword = "pear-" + "4410-lime"
	githubToken  = "gh" + "p_" + "q7Zx41vKp9Lw2Rj8Tb3Nc6Yd" + "x5Hs0Gm7Qe2V"
)

func TestUncommittedSecretsStayOutOfAClone(t *testing.T) {
	dir := newRepo(t, `echo 'password: changeme' >db.yml; echo 'key = "`+githubToken+`"' >key_test.py; git add .; git commit -qm more
		echo 'password: `+filePassword+`' >db.yml
		echo '# an edit' >>key_test.py; cp key_test.py other_test.py
		echo 'the login is `+filePassword+`' >notes.txt
		echo 'machine m password x' >.netrc; git add .netrc
		echo 'save-exact=true' >.npmrc`)
	r := newRig(t, dir, "")
	notice := r.prepare(link.PrepareRequest{}).Notice
	contains(t, notice, "Untracked files that hold secrets were left out: notes.txt.")
	contains(t, notice, "changes to files that hold secrets were left out: .netrc, db.yml.")
	equal(t, r.worker("git ls-files | xargs; cat db.yml; tail -1 key_test.py"), ".npmrc a.txt db.yml key_test.py other_test.py\npassword: changeme\n# an edit")
}

func TestCopyTakesAPrivateFileOnlyByItsOwnName(t *testing.T) {
	dir := newRepo(t, `printf 'local\n.env.test\n' >.gitignore; mkdir local; echo open >local/data
		echo 'PASSWORD=`+filePassword+`' >local/.env; echo 'PASSWORD=`+testPassword+`' >.env.test`)
	r := newRig(t, dir, "[workspace]\ncopy = ['local', '.env.test']")
	contains(t, r.prepare(link.PrepareRequest{}).Notice, "copied only if the copy setting names each: local/.env.")
	equal(t, r.worker("ls -A local; cut -d= -f2 .env.test"), "data\n[redacted:PASSWORD]")
}

func TestCommittedValuesStayAndAreMasked(t *testing.T) {
	dir := newRepo(t, `printf 'SMTP_PASS=`+testPassword+`\nDB_PASSWORD=bookshelf\nMODE=development\n' >.env; echo 'the bookshelf app' >README; git add .; git commit -qm env`)
	r := newRig(t, dir, "")
	r.prepare(link.PrepareRequest{})
	// The clone keeps the value after the user's folder has lost it.
	r.user("git rm -q .env; git commit -qm gone")
	r.open()
	equal(t, r.worker(`. ./.env; echo "$SMTP_PASS ${#SMTP_PASS} $MODE"; cat README; cp .env fixture.txt`), "[redacted:SMTP_PASS] 14 development\nthe bookshelf app")
	contains(t, r.deliver().Stat, "1 file changed")
	leaks, err := r.Leaks(t.Context())
	check(t, err)
	equal(t, len(leaks), 0)
}

func TestAnIgnoredFilesValueIsMaskedAndNotDelivered(t *testing.T) {
	dir := newRepo(t, "echo deploy >.gitignore; mkdir deploy; echo 'db_password = \"old-"+testPassword+"\"' >deploy/prod.tfvars")
	r := newRig(t, dir, "")
	r.prepare(link.PrepareRequest{})
	r.user("echo 'db_password = \"" + filePassword + "\"' >deploy/prod.tfvars")
	equal(t, r.worker("echo old-"+testPassword+" "+filePassword+" | tee found"), "[redacted:db_password] [redacted:db_password]")
	_, err := r.tryDeliver()
	refused(t, err, "db_password in found")
}

func TestAppliedWorkDoesNotTurnIntoSecrets(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo 'password: " + testPassword + "' >compose.yml")
	r.deliver()
	_, err := r.tryApply()
	check(t, err)
	r.open()
	r.run(link.JobSpec{InPlace: true, Command: "true"}) // searches the folder before the Worker is heard of
	r.worker("cp compose.yml other.yml")
	contains(t, r.deliver().Stat, "2 files changed")
	_, output := r.run(link.JobSpec{InPlace: true, Command: "wc -w <compose.yml"})
	contains(t, output+".", "2.")
}

func TestNoMarkerReachesAFileOrABranch(t *testing.T) {
	stray, documented := "[redacted"+":SHOP_KEY]", "[redacted"+":EXAMPLE]"
	r := newRig(t, newRepo(t, "echo '"+documented+"' >manual.md; git add .; git commit -qm manual"), "")
	r.prepare(link.PrepareRequest{})
	for _, req := range []link.FileRequest{
		{Op: link.WriteFile, Path: "new/moved.py", Content: "KEY = '" + stray + "'"},
		edit("a.txt", "two", stray),
	} {
		_, err := r.file(req)
		refused(t, err, stray+" only stands for a value")
	}
	refused(t, r.StartJob(t.Context(), link.JobSpec{ID: "job_marker", Worker: workerID, Command: "echo '" + stray + "' >b.txt"}), "was not run")
	equal(t, r.worker("git status --short; ls"), "a.txt\nmanual.md")

	r.worker("printf '%s%s' '" + strings.Replace(stray, ":", "' ':", 1) + "' >b.txt")
	_, err := r.tryDeliver()
	refused(t, err, "a marker in b.txt: "+stray)

	// One that the repository has as text may stay or move, but not spread.
	r.worker("rm b.txt; git mv manual.md guide.md")
	_, err = r.file(link.FileRequest{Op: link.WriteFile, Path: "more.md", Content: documented})
	refused(t, err, documented)
	_, err = r.file(link.FileRequest{Op: link.WriteFile, Path: "guide.md", Content: "See " + documented})
	check(t, err)
	branch, err := r.Deliver(t.Context(), link.DeliverRequest{Fence: fence, Message: "Use " + madeUpKey})
	check(t, err)
	equal(t, r.user("git log -1 --format=%s "+branch.Name), "Use (a secret)")
}

func TestAKeyFileThatWasRemovedFromGitIsMaskedInItsHistory(t *testing.T) {
	r := newRig(t, newRepo(t, "echo 'db:6543:*:app:"+filePassword+"' >.pgpass; git add .; git commit -qm oops; git rm -q .pgpass; git commit -qm gone"), "")
	r.prepare(link.PrepareRequest{})
	contains(t, r.worker("git log -p"), "+db:6543:*:app:[redacted:")
}

func TestWordsAndPublicValuesInAnEnvFileGetInNobodysWay(t *testing.T) {
	dir := newRepo(t, `printf '.env\ndist\n' >.gitignore; mkdir dist; echo 'map("`+githubToken+`")' >dist/app.js
		printf 'DB_PASSWORD=sunshine\nVITE_MAPS_KEY=`+githubToken+`\n' >.env`)
	r := newRig(t, dir, "")
	r.prepare(link.PrepareRequest{})
	r.worker("echo 'good day, sunshine' >greeting; mkdir docker; echo PORT=1 >docker/app.env; echo 'use flake' >.envrc")
	contains(t, r.deliver().Stat, "3 files changed")
	_, output := r.run(link.JobSpec{InPlace: true, Command: "rm dist/app.js && echo rebuilt"})
	contains(t, output, "rebuilt")
}
