package housekeeping

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestMain(m *testing.M) { rig.OwnStores(m) }

var order = regexp.MustCompile(`run «(.*?)» and report (\w+)`)

// obedient is a Worker that runs the command of the latest order, and then reports.
func obedient(_ context.Context, req modeltest.Request) modeltest.Reply {
	text := req.Text()
	all := order.FindAllStringSubmatch(text, -1)
	latest := all[len(all)-1]
	key := store.Fingerprint(latest[1])
	_, since, started := strings.Cut(text, key)
	switch {
	case !started:
		return rig.Call("start_job", rig.Args{"command": latest[1], "idempotency_key": key})
	case latest[2] == "nothing" || !strings.Contains(since, " job_done") && !strings.Contains(since, " job_failed"):
		return rig.Wait
	}
	return rig.Call("report", rig.Args{"status": latest[2], "text": "Ran it."})
}

// A site is a hub and a runner, whose store a test can age.
type site struct {
	*rig.World
	t       *testing.T
	runner  *rig.Process
	workers int
}

func onBoth(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := &site{t: t}
			s.World = rig.New(t, rig.Options{
				Script: rig.Roles(rig.StartAll, obedient), Files: map[string]string{".gitignore": "deps\n"},
				Config: "[workspace]\nsetup = \"echo installed >>deps\"",
			})
			if kind == "postgres" {
				s.Database = storetest.Postgres(t)
			}
			s.start()
			test(t, s)
		})
	}
}

func (s *site) start() {
	if !s.OnPostgres() {
		s.Up()
		return
	}
	s.Serve("hub", "--database", s.Database)
	s.runner = s.Join(s.World, "box")
}

func (s *site) stop() {
	if s.Process.End(syscall.SIGTERM); s.runner != nil {
		s.runner.End(syscall.SIGTERM)
	}
}

// meanwhile stops Earshot, changes its store and starts it again.
func (s *site) meanwhile(statements ...string) {
	s.AwaitRest()
	s.stop()
	db := storetest.OpenAt(s.t, s.Database)
	for _, statement := range statements {
		storetest.Write(s.t, db, func(tx *store.Tx) error { return tx.Exec(statement) })
	}
	if err := db.Close(); err != nil {
		s.t.Fatal(err)
	}
	s.start()
}

const eightDaysPass = `UPDATE workers SET updated = updated - 691200000, clone_retry = 0`

// hire gives a new Worker an order, and waits for the state that it leads to.
func (s *site) hire(command, report string, state record.WorkerState) record.Worker {
	s.Send("topic-"+store.Fingerprint(command, report), "run «"+command+"» and report "+report)
	s.workers++
	return s.AwaitWorker(s.workers-1, state)
}

func (s *site) hasClone(w record.Worker) bool {
	_, err := os.Stat(filepath.Join(s.Data, "runner", "clones", w.ID))
	return err == nil
}

func (s *site) awaitRemoval(w record.Worker) {
	rig.Eventually(s.t, "the clone of "+w.ID+" to go", func() bool { return !s.hasClone(w) })
}

func TestOldClonesGoAndNoWorkDoes(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		blocked := s.hire("echo stuck >stuck.txt", "blocked", record.WorkerBlocked)
		stashed := s.hire("echo aside >>.gitignore; git stash", "done", record.WorkerDone)
		stopped := s.hire("echo half >half.txt; echo written; sleep 600", "nothing", record.WorkerWaiting)
		rig.Eventually(t, "its job to start", func() bool {
			stopped = rig.Get[record.Worker](s.API, "/workers/"+stopped.ID)
			return len(stopped.Jobs) > 1
		})
		s.AwaitOutput(stopped.Jobs[1], "written")
		s.MustRun("stop", stopped.ID)
		s.AwaitJob(stopped.Jobs[1])
		done := s.hire("echo first >work.txt", "done", record.WorkerDone)

		s.meanwhile(eightDaysPass)
		s.awaitRemoval(stopped)
		s.awaitRemoval(done)
		if diff := s.MustRun("diff", stopped.ID); !strings.Contains(diff, "+half") {
			t.Errorf("the stopped Worker's work is not on its branch:\n%s", diff)
		}
		if s.MustRun("apply", done.ID); s.ReadFile("work.txt") != "first\n" {
			t.Error("apply needs the clone")
		}
		s.MustRun("recall", done.Jobs[1])

		s.Send(done.ThreadID, "run «cat work.txt deps >seen.txt» and report done")
		rig.Eventually(t, "a second report", func() bool { return len(s.Triggers(done.ThreadID, record.KindReport)) == 2 })
		if seen := s.Git("show", done.Branch+":seen.txt"); seen != "first\ninstalled" {
			t.Errorf("the resumed Worker saw %q, want its earlier work and one run of setup", seen)
		}
		if requests := s.Model.Requests(); !strings.Contains(requests[len(requests)-1].Text(), "was made again") {
			t.Error("the Worker was not told that its clone is new")
		}

		s.meanwhile(eightDaysPass)
		s.awaitRemoval(done)
		_, chat := s.Send("chat", "run «true» and report done")
		notices := s.Triggers(chat, record.KindNotice)
		if len(notices) != 1 || !strings.Contains(notices[0].Text, stashed.ID+" is kept") || !strings.Contains(notices[0].Text, "stashed") {
			t.Errorf("after two sweeps, the owner has been told %+v", notices)
		}
		if !s.hasClone(blocked) || !s.hasClone(stashed) {
			t.Error("a clone that is needed has gone")
		}
	})
}

func TestAWorkerGoesOnAfterItsBranchIsGone(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		done := s.hire("echo first >work.txt", "done", record.WorkerDone)
		s.meanwhile(eightDaysPass)
		s.awaitRemoval(done)
		s.Git("branch", "-D", done.Branch)
		s.Git("gc", "-q", "--prune=now")
		s.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+done.ID+"/messages", map[string]string{"text": "run «echo more >>work.txt» and report done"})
		s.AwaitTrigger(done.ThreadID, record.KindReport, "2 insertions")
	})
}
