package builds

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A site is a World whose one Worker runs the commands that a test gives it.
type site struct {
	*rig.World
	t        *testing.T
	commands chan string
	shown    chan modeltest.Request
	// opening is what the Worker was told first.
	opening string
}

// sandboxes has the strongest first.
func sandboxes() []string {
	if runtime.GOOS != "linux" {
		return []string{"seatbelt"}
	}
	return []string{"bubblewrap", "landlock"}
}

func eachSandbox(t *testing.T, test func(t *testing.T, sandbox string)) {
	for _, kind := range sandboxes() {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}

func newSite(t *testing.T, sandbox string, o rig.Options) *site {
	s := &site{t: t, commands: make(chan string, 1), shown: make(chan modeltest.Request, 10)}
	o.Top = "sandbox = '" + sandbox + "'"
	o.Script = rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		s.shown <- req
		select {
		case command := <-s.commands:
			return rig.Call("shell", rig.Args{"command": command})
		case <-ctx.Done():
			return rig.Wait
		}
	})
	// The version managers would look in the World's own home folder.
	for variable, folder := range map[string]string{"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv"} {
		o.Env = append(o.Env, variable+"="+cmp.Or(os.Getenv(variable), filepath.Join(os.Getenv("HOME"), folder)))
	}
	s.World = rig.New(t, o)
	return s
}

func (s *site) start() {
	s.Up()
	s.Send("chat", "build it")
	s.opening = s.next().Text()
}

// next waits for the Worker's next step. A build takes as long as it takes, but must need nobody's approval.
func (s *site) next() modeltest.Request {
	s.t.Helper()
	for {
		select {
		case req := <-s.shown:
			return req
		case <-time.After(200 * time.Millisecond):
			if asked := rig.List[map[string]any](s.API, "/approvals"); len(asked) > 0 {
				s.t.Fatalf("an approval is needed: %+v", asked[0])
			}
		}
	}
}

// run returns the output of a script that must succeed.
func (s *site) run(script string) string {
	s.t.Helper()
	s.commands <- "set -e\n" + script
	id := rig.LastID(s.next().LastText(), "job_")
	job, output := s.AwaitJob(id), s.Output(id)
	if job.Status != record.JobDone {
		s.t.Fatalf("%s: %s\n%s", script, job.Summary, record.Tail(output, 4000))
	}
	return output
}

func (s *site) expect(script string, phrases ...string) {
	s.t.Helper()
	output := s.run(script)
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			s.t.Errorf("%q is missing from the output of %s:\n%s", phrase, script, record.Tail(output, 4000))
		}
	}
}

func (s *site) lacks(script, secret string) {
	s.t.Helper()
	// The job looks for it, since its output would be masked.
	s.run("{ " + script + "; } >$TMPDIR/seen; test -s $TMPDIR/seen; ! grep " + secret[:8] + " $TMPDIR/seen")
}
