package runner_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner"
	"earshot/internal/testenv"
)

const callShop = `curl -sS "$SHOP_URL/orders"`

// shop returns the section of the credential SHOP, whose service says "served".
func shop(t *testing.T) string {
	testenv.Program(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+madeUpKey {
			fmt.Fprintln(w, "served")
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("SHOP", madeUpKey)
	return fmt.Sprintf("[credentials.SHOP]\nvalue = 'env:SHOP'\nurl = %q\nallow = ['GET /orders']\n", server.URL)
}

func (r *rig) start(spec link.JobSpec) string {
	r.t.Helper()
	spec.ID = record.JobPrefix.New()
	check(r.t, r.StartJob(r.t.Context(), spec))
	return spec.ID
}

func (r *rig) output(id string) string {
	r.t.Helper()
	r.await(id, ended)
	output, err := r.ReadJob(r.t.Context(), link.ReadJobRequest{ID: id})
	check(r.t, err)
	return string(output)
}

// ask waits, as a hub does, until something needs approval.
func (r *rig) ask() link.Ask {
	r.t.Helper()
	for since := ""; ; {
		state, err := r.Watch(r.t.Context(), since)
		check(r.t, err)
		asks, err := r.Asks(r.t.Context())
		if check(r.t, err); len(asks) > 0 {
			return asks[0]
		}
		since = state.Version
	}
}

func (r *rig) answer(ask link.Ask, approve bool) link.Receipt {
	r.t.Helper()
	receipt, err := r.Answer(r.t.Context(), link.Answer{Fingerprint: ask.Fingerprint, Approve: approve})
	check(r.t, err)
	return receipt
}

func TestALeaseLastsAsLongAsItsJobAndDiesWithItsWorker(t *testing.T) {
	r := &rig{t: t, dir: t.TempDir(), data: t.TempDir(), settings: shop(t), leaseLife: time.Second}
	r.open()
	r.prepare(link.PrepareRequest{})
	// A loaded machine may renew late, but only a renewal can make this succeed.
	id := r.start(link.JobSpec{Worker: workerID, Credentials: []string{"SHOP"}, Command: `
		trap "" TERM; until [ -e restarted ]; do sleep 0.05; done; sleep 1.1
		until ` + callShop + ` | grep served; do sleep 0.1; done
		until [ -e retired ]; do sleep 0.05; done; ` + callShop})
	r.open()
	sh(t, r.clone(), "touch restarted")
	r.await(id, func(job link.JobState) bool { return job.Progress == "served" })
	check(t, r.Retire(t.Context(), workerID))
	sh(t, r.clone(), "touch retired")
	equal(t, strings.Count(r.output(id), "served"), 1)
}

func TestTheRunnerBoundsWhatAHubMayGrant(t *testing.T) {
	r := newRig(t, t.TempDir(), shop(t)+"[credentials.BANK]\npreset = 'stripe'\nvalue = 'env:BANK'\n[runner]\ncredentials = ['SHOP']")
	info, err := r.Describe(t.Context())
	check(t, err)
	equal(t, len(info.Credentials), 1)
	refused(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: "job_a", Command: "true", Credentials: []string{"BANK"}}), "does not offer")
	_, output := r.run(link.JobSpec{InPlace: true, Command: callShop + `; echo "<$BANK>"`, AllCredentials: true})
	equal(t, output, "served\n<>")
	_, output = r.run(link.JobSpec{InPlace: true, Command: `echo "<$SHOP>"`})
	equal(t, output, "<>")
}

func TestOutsideContentPutsARunningJobsCredentialsUnderApproval(t *testing.T) {
	r := newRig(t, t.TempDir(), shop(t))
	r.prepare(link.PrepareRequest{})
	id := r.start(link.JobSpec{Worker: workerID, Credentials: []string{"SHOP"}, Command: "until [ -e go ]; do sleep 0.05; done; " + callShop})
	check(t, r.MarkOutside(t.Context(), workerID))
	sh(t, r.clone(), "touch go")
	ask := r.ask()
	equal(t, fmt.Sprint(ask.Kind, " ", ask.Worker, " ", ask.Credential), "credential "+workerID+" SHOP")
	r.answer(ask, true)
	equal(t, r.output(id), "served\n")
	page, err := r.Audit(t.Context(), link.AuditRequest{})
	check(t, err)
	equal(t, len(page.Items), 3) // asked, approved, allowed
}

const deployJob = "[jobs.deploy]\ncommand = 'echo deploying'\nask = true\n"

func TestAHeldJobRunsOnceWithTheArgumentsThatWereApproved(t *testing.T) {
	r := newRig(t, t.TempDir(), deployJob)
	id := r.start(link.JobSpec{InPlace: true, Name: "deploy", Args: []string{"staging\u202e"}})
	ask := r.ask()
	contains(t, ask.Line, `deploy with the arguments ["staging\u202e"]: echo deploying`)
	r.open()
	check(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: id, Name: "deploy", Args: []string{"production"}}))
	equal(t, r.await(id, func(link.JobState) bool { return true }).Status, record.JobQueued)
	equal(t, r.ask().Fingerprint, ask.Fingerprint)
	for range 2 {
		equal(t, r.answer(ask, true), link.Receipt{})
	}
	equal(t, r.output(id), "deploying staging\u202e\n")
	check(t, r.ReleaseJob(t.Context(), id))
	equal(t, r.answer(ask, true).Gone, true)
	refused(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: id, Name: "deploy"}), "never runs twice")
}

func TestAHeldJobEndsUnrun(t *testing.T) {
	r := newRig(t, t.TempDir(), deployJob)
	r.prepare(link.PrepareRequest{})
	for summary, end := range map[string]func(link.Ask){
		"denied": func(ask link.Ask) { r.answer(ask, false) },
		"before it started": func(ask link.Ask) {
			check(t, r.StopJob(t.Context(), ask.Job))
			equal(t, r.answer(ask, true).Gone, true)
		},
		"its Worker ended": func(link.Ask) { check(t, r.Retire(t.Context(), workerID)) },
		"definition changed": func(ask link.Ask) {
			r.settings = strings.Replace(deployJob, "deploying", "erasing", 1)
			r.open()
			r.answer(ask, true)
		},
	} {
		id := r.start(link.JobSpec{Worker: workerID, Name: "deploy"})
		end(r.ask())
		state := r.await(id, ended)
		equal(t, state.Reason, record.ReasonCancelled)
		contains(t, state.Summary, summary)
	}
	refused(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: "job_a", Name: "deploy", Args: []string{strings.Repeat("x", 3000)}}), "too long to show")
}

func TestOnlyTheNamedJobGetsAnExposedValue(t *testing.T) {
	t.Setenv("DB", madeUpKey)
	r := newRig(t, t.TempDir(), "[credentials.DB]\nvalue = 'env:DB'\nexpose = 'env'\n[jobs.migrate]\ncommand = 'echo ${#DB} $DB'\ncredentials = ['DB']\nask = false")
	state, output := r.run(link.JobSpec{InPlace: true, Name: "migrate"})
	contains(t, output, fmt.Sprint(len(madeUpKey), " [redacted:"))
	leaks, err := r.Leaks(t.Context())
	check(t, err)
	equal(t, leaks[0].Where, "the output of "+state.ID)
	_, output = r.run(link.JobSpec{InPlace: true, Command: "echo ${#DB}", AllCredentials: true, Credentials: []string{"DB"}})
	equal(t, output, "0")

	r.start(link.JobSpec{InPlace: true, Name: "migrate", Outside: true})
	contains(t, r.ask().Line, "with the real value of DB")
	t.Setenv("DB", "short")
	refused(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: "job_a", Name: "migrate"}), "too few to mask")
}

func TestWithNoSandboxJobsAreRefusedUnlessItIsOff(t *testing.T) {
	foreign := map[string]string{"linux": "seatbelt", "darwin": "landlock"}[runtime.GOOS]
	r := newRig(t, t.TempDir(), fmt.Sprintf("sandbox = %q", foreign))
	refused(t, r.StartJob(t.Context(), link.JobSpec{InPlace: true, ID: "job_a", Command: "true"}), `set sandbox = "auto"`)
	info, err := r.Describe(t.Context())
	check(t, err)
	equal(t, info.Sandbox, link.NoSandbox)

	r.settings = "sandbox = 'off'\n" + shop(t)
	r.open()
	_, output := r.run(link.JobSpec{InPlace: true, Command: callShop, AllCredentials: true})
	equal(t, output, "served")
}

func TestAKeysFileIsLeftOutOfAPlainFoldersCopy(t *testing.T) {
	dir := t.TempDir()
	sh(t, dir, "mkdir keys; echo "+madeUpKey+" >keys/shop; ln -s keys/shop alias")
	r := newRig(t, dir, fmt.Sprintf("[credentials.SHOP]\npreset = 'stripe'\nvalue = 'file:%s/keys/shop'", dir))
	r.prepare(link.PrepareRequest{})
	for _, request := range []link.FileRequest{read("keys/shop"), read("alias")} {
		_, err := r.file(request)
		refused(t, err, "does not exist")
	}
	contains(t, r.worker(`echo "<$(cat keys/shop 2>/dev/null)>"`), "<>")
}

func TestProgramsInAWorkspaceNeverRunUnconfined(t *testing.T) {
	dir, ran := newRepo(t, ""), filepath.Join(t.TempDir(), "ran")
	sh(t, dir, `mkdir bin; for name in go git; do printf '#!/bin/sh\necho planted; touch `+ran+` 2>/dev/null\n' >bin/$name; done; chmod +x bin/*`)
	t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
	r := newRig(t, dir, "")
	r.prepare(link.PrepareRequest{})
	_, output := r.run(link.JobSpec{InPlace: true, Command: "go"})
	contains(t, output, "planted")
	_, err := os.Stat(ran)
	equal(t, os.IsNotExist(err), true)
}

func TestAServerHoldsItsLeaseUntilItIsReleased(t *testing.T) {
	r := newRig(t, t.TempDir(), shop(t)+"[mcp.shop]\ncommand = 'sh'\nargs = ['-c', '"+callShop+"']\ncredentials = ['SHOP']\n")
	command, release, err := runner.ServerCommand(r.Runner, "shop", "mcp_shop")
	check(t, err)
	run := func() string {
		cmd := exec.Command(command.Path, command.Args[1:]...)
		cmd.Env, cmd.Dir = command.Env, command.Dir
		output, err := cmd.CombinedOutput()
		check(t, err)
		return string(output)
	}
	equal(t, run(), "served\n")
	release()
	lacks(t, run(), "served")
}

func TestGoBuildsOverASharedCacheThatItCannotChange(t *testing.T) {
	testenv.Program(t, "go")
	dir, shared := t.TempDir(), t.TempDir()
	t.Setenv("GOCACHE", shared)
	t.Setenv("GOFLAGS", "-buildvcs=false")
	sh(t, dir, "printf 'module m\n' >go.mod; echo 'package m' >m.go; go build unicode/utf8")
	before := sh(t, shared, "find . -type f | sort")
	r := newRig(t, dir, "")
	r.prepare(link.PrepareRequest{})
	equal(t, r.worker("go build -v unicode/utf8 ."), "m")
	equal(t, r.worker("go build -v unicode/utf8 .; ! touch "+shared+"/planted 2>/dev/null"), "")
	equal(t, sh(t, shared, "find . -type f | sort"), before)
}
