package runner_test

import (
	"testing"

	"earshot/internal/link"
	"earshot/internal/record"
)

const migrateJob = "[credentials.DB]\nvalue = 'env:DB'\nexpose = 'env'\n[jobs.migrate]\ncommand = 'echo migrated'\ncredentials = ['DB']\n"

var migrate = link.JobSpec{Worker: workerID, Name: "migrate"}

func TestTheApproverOfARealValueSeesWhatTheWorkerChanged(t *testing.T) {
	t.Setenv("DB", madeUpKey)
	r := newRig(t, newRepo(t, `echo deps/ >.gitignore; echo '*.bat text eol=crlf' >.gitattributes; echo rem >run.bat; ln -s a.txt link
		mkdir lib; echo b >lib/b.txt; git add .; git commit -qm second; echo mine >draft.txt`), migrateJob)
	r.prepare(link.PrepareRequest{})
	for _, step := range []struct{ script, want string }{
		{"mkdir deps; touch deps/built a.txt", "The Worker has changed no files. Not compared: ignored files"},
		{"git update-index --assume-unchanged a.txt; echo more >>a.txt", `1 in all. Modified: "a.txt". Not`},
		{"echo hook.sh >>.git/info/exclude; touch lib/hook.sh", `Added: "lib/hook.sh".`},
		{"mkdir new; echo '*' >new/.gitignore; touch new/$'x\\e'", `"new/.gitignore", "new/x\x1b"`},
		{"git rm -q draft.txt; git commit -qm gone", `Deleted: "draft.txt".`},
		{"chmod +x lib/b.txt; ln -sf run.bat link; rm -rf .git", `Modified: "a.txt", "lib/b.txt", "link".`},
	} {
		r.worker(step.script)
		id := r.start(migrate)
		ask := r.ask()
		contains(t, ask.Line, step.want)
		r.answer(ask, true)
		equal(t, r.output(id), "migrated\n")
	}
}

func TestAnApprovalDoesNotCoverLaterChanges(t *testing.T) {
	t.Setenv("DB", madeUpKey)
	for dir, want := range map[string]string{newRepo(t, ""): `Modified: "a.txt"`, t.TempDir(): `Added: "a.txt"`} {
		r := newRig(t, dir, migrateJob)
		r.prepare(link.PrepareRequest{})
		r.worker("echo shown >a.txt")
		id := r.start(migrate)
		ask := r.ask()
		contains(t, ask.Line, want)
		r.worker(`touch -r a.txt "$TMPDIR/time"; echo other >a.txt; touch -r "$TMPDIR/time" a.txt`)
		r.open()
		r.answer(ask, true)
		state := r.await(id, ended)
		equal(t, state.Reason, record.ReasonCancelled)
		contains(t, state.Summary, "files changed after the approver was asked")
	}
}
