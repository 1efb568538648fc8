package runner_test

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner"
	"earshot/internal/runner/git"
	"earshot/internal/secret"
	"earshot/internal/testenv"
)

func TestMain(m *testing.M) {
	runner.Reexec()
	actAsEarshot()
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	os.Setenv("PIP_INDEX_URL", "http://127.0.0.1:1/simple")
	os.Setenv("npm_config_registry", "http://127.0.0.1:1/")
	os.Setenv("GOPROXY", "off")
	os.Setenv("HOME", "/nonexistent")
	os.Exit(m.Run())
}

const workerID = "wkr_one"

var fence = link.Fence{Worker: workerID, Epoch: 1}

// madeUpKey has no well-known shape, so only a scrubber that was given it hides it.
var madeUpKey = strings.Repeat("plum", 2) + "-7391-" + strings.Repeat("fig", 3)

// A rig is a runner on a user's folder.
type rig struct {
	*runner.Runner
	t         testing.TB
	dir, data string
	// id is that of the Worker which its methods act as.
	id        string
	settings  string
	config    *config.Config
	leaseLife time.Duration
	secrets   *redact.Set
}

func newRig(t testing.TB, dir, settings string) *rig {
	r := &rig{t: t, dir: dir, data: t.TempDir(), settings: settings}
	r.open()
	return r
}

// open starts the runner, in place of any earlier one.
func (r *rig) open() {
	r.t.Helper()
	if r.Runner != nil {
		r.Close()
	}
	secrets := new(redact.Set)
	secrets.Add("SHOP_KEY", madeUpKey)
	c, err := config.Parse("config.toml", []byte(r.settings))
	check(r.t, err)
	r.config, r.secrets = c, secrets
	opened, err := runner.Open(runner.Options{
		Config: c, DataDir: r.data, Workspace: r.dir, Secrets: secrets, Resolver: secret.NewResolver(r.data, secrets),
		LeaseLife: r.leaseLife,
	})
	check(r.t, err)
	r.Runner, r.id = opened, cmp.Or(r.id, workerID)
	r.t.Cleanup(func() { opened.Close() })
}

// newRepo makes a repository with one commit, and then runs a script in it.
func newRepo(t testing.TB, script string) string {
	testenv.Program(t, "git")
	dir := t.TempDir()
	sh(t, dir, "git init -q -b main; printf 'one\\ntwo\\nthree\\n' >a.txt; git add .; git commit -qm first\n"+script)
	return dir
}

// sh runs a script as the user.
func sh(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), git.Earshot.Env()...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) user(script string) string { r.t.Helper(); return sh(r.t, r.dir, script) }

func (r *rig) prepare(req link.PrepareRequest) link.Checkout {
	r.t.Helper()
	req.Fence = r.fence()
	checkout, err := r.Prepare(r.t.Context(), req)
	check(r.t, err)
	return checkout
}

// await returns a job's state as soon as it is as wanted.
func (r *rig) await(id string, wanted func(link.JobState) bool) link.JobState {
	r.t.Helper()
	for since := ""; ; {
		state, err := r.Watch(r.t.Context(), since)
		check(r.t, err)
		for _, job := range state.Jobs {
			if job.ID == id && wanted(job) {
				return job
			}
		}
		since = state.Version
	}
}

func ended(job link.JobState) bool { return job.Status.Ended() }

// run returns a job's end and its output.
func (r *rig) run(spec link.JobSpec) (link.JobState, string) {
	r.t.Helper()
	spec.ID = record.JobPrefix.New()
	check(r.t, r.StartJob(r.t.Context(), spec))
	state := r.await(spec.ID, ended)
	output, err := r.ReadJob(r.t.Context(), link.ReadJobRequest{ID: spec.ID})
	check(r.t, err)
	check(r.t, r.ReleaseJob(r.t.Context(), spec.ID))
	return state, strings.TrimSpace(string(output))
}

// worker runs a script as the Worker.
func (r *rig) worker(script string) string {
	r.t.Helper()
	state, output := r.run(link.JobSpec{Worker: r.id, Command: "set -e\n" + script})
	if state.Status != record.JobDone {
		r.t.Fatalf("%s: %s\n%s", script, state.Summary, output)
	}
	return output
}

func (r *rig) tryDeliver() (link.Branch, error) {
	return r.Deliver(r.t.Context(), link.DeliverRequest{Fence: r.fence(), Message: "Do the work", Finished: true})
}

func (r *rig) deliver() link.Branch {
	r.t.Helper()
	branch, err := r.tryDeliver()
	check(r.t, err)
	return branch
}

func (r *rig) tryApply() (link.Patch, error) {
	return r.Apply(r.t.Context(), link.ApplyRequest{Worker: r.id})
}

func (r *rig) apply() link.Patch {
	r.t.Helper()
	patch, err := r.tryApply()
	check(r.t, err)
	return patch
}

func (r *rig) diff() link.Patch {
	r.t.Helper()
	patch, err := r.Diff(r.t.Context(), r.id)
	check(r.t, err)
	return patch
}

// sync returns the news.
func (r *rig) sync(from link.From) string {
	r.t.Helper()
	synced, err := r.Sync(r.t.Context(), link.SyncRequest{Fence: r.fence(), From: from})
	check(r.t, err)
	return synced.News
}

func (r *rig) fence() link.Fence { return link.Fence{Worker: r.id, Epoch: 1} }

// as returns the rig for another Worker.
func (r *rig) as(id string) *rig {
	other := *r
	other.id = id
	return &other
}

func (r *rig) clone() string { return filepath.Join(r.data, "runner", "clones", r.id, "repo") }

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t testing.TB, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from %q", want, text)
	}
}

func lacks(t testing.TB, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%q is in %q", unwanted, text)
	}
}

func refused(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one about %q", want)
	}
	contains(t, err.Error(), want)
}
