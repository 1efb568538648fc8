package agents

import (
	"crypto/rand"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// smallDisk mounts a file system of 48 MiB at dir. The file that fill makes takes
// all of its room but so many bytes.
func smallDisk(t *testing.T, dir string) (fill func(spare int64) (file string)) {
	if os.MkdirAll(dir, 0o700) != nil || exec.Command("mount", "-t", "tmpfs", "-o", "size=48m,mode=0700", "small", dir).Run() != nil {
		t.Skip("skipped: a small file system cannot be mounted")
	}
	t.Cleanup(func() {
		if output, err := exec.Command("umount", "-l", dir).CombinedOutput(); err != nil {
			t.Errorf("umount: %v: %s", err, output)
		}
	})
	return func(spare int64) string {
		file, err := os.CreateTemp(dir, "filler")
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		size, _ := file.Write(make([]byte, 48<<20))
		if err := file.Truncate(max(int64(size)-spare, 0)); err != nil {
			t.Fatal(err)
		}
		return file.Name()
	}
}

func TestAWorkerWaitsForRoomForItsClone(t *testing.T) {
	t.Parallel()
	noise := make([]byte, 1<<20)
	_, _ = rand.Read(noise)
	for name, spare := range map[string]int64{"no room": 0, "too little to fetch": 512 << 10, "too little to check out": 1536 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(rig.Report("Had room."))), Files: map[string]string{"noise": string(noise)}})
			fill := smallDisk(t, filepath.Join(w.Data, "runner"))
			w.Up()
			filler := fill(spare)
			_, chat := w.Send("chat", "work")
			w.AwaitTrigger(chat, record.KindNotice, "Make room there")
			if worker := w.AwaitWorker(0, record.WorkerWaiting); !strings.Contains(worker.Problem, "is full") {
				t.Errorf("the Worker's problem is %q", worker.Problem)
			}
			_ = os.Remove(filler)
			w.AwaitTrigger(chat, record.KindReport, "Had room.")
			if alerts := rig.Get[api.Status](w.API, "/status").Alerts; len(alerts) > 0 {
				t.Errorf("these alerts are left: %+v", alerts)
			}
		})
	}
}

func TestAWorkerWaitsForRoomToHandBack(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("write_file", rig.Args{"path": "new.txt", "content": "new"}),
		rig.Call("report", rig.Args{"status": "blocked", "text": "Is that all?"}),
		rig.Report("Handed back."),
	))})
	fill := smallDisk(t, filepath.Join(w.Data, "runner"))
	w.Up()
	_, chat := w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerBlocked)
	filler := fill(0)
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "Yes."})
	w.AwaitTrigger(chat, record.KindNotice, "Make room there")
	_ = os.Remove(filler)
	w.AwaitTrigger(chat, record.KindReport, "Handed back.")
	if alerts := rig.Get[api.Status](w.API, "/status").Alerts; len(alerts) > 0 {
		t.Errorf("these alerts are left: %+v", alerts)
	}
}

// SQLite moves its log into the database as soon as it finds room for a part of it.
func TestALongLogDoesNotTakeTheRoomForAStart(t *testing.T) {
	rig.NeedsOneProcess(t)
	t.Parallel()
	w := rig.New(t, rig.Options{Script: echo})
	if w.OnPostgres() {
		t.Skip("skipped: PostgreSQL has a disk of its own")
	}
	fill := smallDisk(t, w.Data)
	w.Up()
	// There is room for a long log, but not for a copy of it.
	filler := fill(20 << 20)
	for size := 2 << 20; size > 1<<10; {
		log := rig.Args{"thread": "chat", "text": "a log", "body": strings.Repeat("x", size)}
		if answer, _ := w.Try(http.MethodPost, "/triggers", log); answer.Status != http.StatusAccepted {
			size /= 8
		}
	}
	w.Process.Kill()
	w.Up()
	w.Expect(http.StatusOK, http.MethodGet, "/status", nil)
	_ = os.Remove(filler)
	asked, chat := w.Send("chat", "after")
	w.AwaitTrigger(chat, record.KindReply, asked)
}

func TestAFullDiskAllowsAStartAndReads(t *testing.T) {
	rig.NeedsOneProcess(t)
	t.Parallel()
	w := rig.New(t, rig.Options{Script: echo})
	if w.OnPostgres() {
		t.Skip("skipped: PostgreSQL has a disk of its own")
	}
	fill := smallDisk(t, w.Data)
	w.Up()
	asked, chat := w.Send("chat", "before")
	w.AwaitTrigger(chat, record.KindReply, asked)
	var fillers []string
	// SQLite needs new files after a clean stop, and finds its old ones after a kill.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL, syscall.SIGTERM} {
		w.Process.End(signal)
		fillers = append(fillers, fill(0))
		w.Up()
		w.AwaitTrigger(chat, record.KindReply, asked)
		w.Expect(http.StatusServiceUnavailable, http.MethodPost, "/triggers", rig.Args{"thread": "chat", "text": "a log", "body": strings.Repeat("x", 512<<10)})
	}
	for _, filler := range fillers {
		_ = os.Remove(filler)
	}
	asked, _ = w.Send("chat", "after")
	w.AwaitTrigger(chat, record.KindReply, asked)
	if job := w.AwaitJob(w.StartJob("true")); job.Status != record.JobDone {
		t.Errorf("with room again, a job is %+v", job)
	}
}
