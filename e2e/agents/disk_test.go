package agents

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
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

// tooLittleRoom has the bytes to spare at which each stage of a clone fails.
var tooLittleRoom = map[string]int64{"no room": 0, "too little to fetch": 512 << 10, "too little to check out": 1536 << 10}

func TestAWorkerWaitsForRoomForItsClone(t *testing.T) {
	t.Parallel()
	for name, spare := range tooLittleRoom {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.Options{
				Script: rig.Roles(rig.StartAll, rig.Steps(rig.Report("Had room."))), Files: map[string]string{"noise": noise(1 << 20)},
			})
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

func TestAWorkerWaitsForRoomToDeliver(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		write("new.txt", "new"), askToGoOn, rig.Report("Delivered."),
	))})
	fill := smallDisk(t, filepath.Join(w.Data, "runner"))
	w.Up()
	_, chat := w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerBlocked)
	filler := fill(0)
	goOn(w, worker)
	awaitRoomFor(t, w, chat, filler, "Delivered.")
}

// awaitRoomFor makes room once the owner is told to, and waits for the Worker's report.
func awaitRoomFor(t *testing.T, w *rig.World, chat, filler, report string) {
	t.Helper()
	w.AwaitTrigger(chat, record.KindNotice, "Make room there")
	_ = os.Remove(filler)
	w.AwaitTrigger(chat, record.KindReport, report)
	if alerts := rig.Get[api.Status](w.API, "/status").Alerts; len(alerts) > 0 {
		t.Errorf("these alerts are left: %+v", alerts)
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return string(data)
}

func write(path, content string) modeltest.Reply {
	return rig.Call("write_file", rig.Args{"path": path, "content": content})
}

var askToGoOn = rig.Call("report", rig.Args{"status": "blocked", "text": "Shall I go on?"})

func goOn(w *rig.World, worker record.Worker) {
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "Go on."})
}

func TestAResumingWorkerWaitsForRoomForItsClone(t *testing.T) {
	t.Parallel()
	for name, spare := range map[string]int64{"no room": 0, "too little to check out": 512 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.Options{
				Script: rig.Roles(rig.StartAll, rig.Steps(
					write("first.txt", "1"), rig.Report("Began."), write("second.txt", "2"), rig.Report("Resumed."),
				)),
				Files: map[string]string{"noise": noise(1 << 20)}, Config: "[limits]\nkeep_clones = \"1ms\"",
			})
			fill := smallDisk(t, filepath.Join(w.Data, "runner"))
			w.Up()
			_, chat := w.Send("chat", "work")
			worker := w.AwaitWorker(0, record.WorkerDone)
			// Old clones are removed when a runner connects, but for those of Workers that run just then.
			w.AwaitRest()
			w.Process.End(syscall.SIGTERM)
			w.Up()
			rig.Eventually(t, "the clone to go", func() bool {
				_, err := os.Stat(filepath.Join(w.Data, "runner", "clones", worker.ID))
				return err != nil
			})
			filler := fill(spare)
			goOn(w, worker)
			awaitRoomFor(t, w, chat, filler, "Resumed.")
			if files := w.Git("ls-tree", "--name-only", worker.Branch); files != "first.txt\nnoise\nsecond.txt" {
				t.Errorf("the branch has only %q", files)
			}
		})
	}
}

func TestAWorkerWaitsForRoomToWriteAFile(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("A line.\n", 4<<10) + "The end."
	for name, spare := range map[string]int64{"no room": 0, "room only to record the call": 16 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(askToGoOn, write("new.txt", text), rig.Report("Wrote it.")))})
			fill := smallDisk(t, filepath.Join(w.Data, "runner"))
			w.Up()
			_, chat := w.Send("chat", "work")
			worker := w.AwaitWorker(0, record.WorkerBlocked)
			filler := fill(spare)
			goOn(w, worker)
			awaitRoomFor(t, w, chat, filler, "Wrote it.")
			if w.Git("show", "earshot/"+worker.ID+":new.txt") != text {
				t.Error("the file is not whole")
			}
		})
	}
}

func TestAWorkerWaitsForRoomToPublish(t *testing.T) {
	t.Parallel()
	github := githubtest.New(t)
	w := rig.New(t, rig.Options{
		Script: rig.Roles(rig.StartAll, rig.Steps(
			rig.Call("edit_file", rig.Args{"path": "long.txt", "old_text": "old", "new_text": "new", "replace_all": true}), askToGoOn,
			rig.Call("publish", rig.Args{"title": "Renew it"}), rig.Report("Published."),
		)),
		Files:  map[string]string{"long.txt": strings.Repeat("The same old line.\n", 100<<10)},
		Env:    []string{"GITHUB_TOKEN=" + github.Token},
		Config: fmt.Sprintf("[github]\napi_url = %q\ntoken = \"env:GITHUB_TOKEN\"\n", github.URL),
	})
	remote, address := filepath.Join(w.Home, "remote.git"), "https://github.example/"+githubtest.Repo+".git"
	w.Git("clone", "-q", "--bare", ".", remote)
	github.Heads = func(branch string) string {
		return w.Git("--git-dir", remote, "for-each-ref", "--format=%(objectname)", "refs/heads/"+branch)
	}
	// The remote is a large commit ahead of the workspace.
	rig.WriteFiles(t, w.Workspace, map[string]string{"noise": noise(2 << 20)})
	w.Commit("Add noise")
	w.Git("branch", "old", "HEAD~")
	w.Git("push", "-q", remote, "main", "old")
	fill := smallDisk(t, w.Workspace)
	w.Git("clone", "-q", "--no-local", "--single-branch", "--branch=old", "--origin=source", remote, ".")
	w.Git("remote", "add", "origin", address)
	w.Git("config", "url."+remote+".insteadOf", address)
	w.Up()
	_, chat := w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerBlocked)
	filler := fill(1 << 20)
	goOn(w, worker)
	awaitRoomFor(t, w, chat, filler, "Published.")
	if changed := w.Git("--git-dir", remote, "diff", "--name-only", "main...earshot/"+worker.ID); changed != "long.txt" {
		t.Errorf("the remote's branch changes %q", changed)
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
