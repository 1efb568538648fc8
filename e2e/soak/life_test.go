package soak

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"earshot/e2e/rig"
)

// A moment is what sets off a kill. Pure chance would seldom hit the instant
// between an effect and its record, so some kills are aimed there.
type moment int32

const (
	anyTime moment = iota
	starting
	requestSent
	modelAnswers
	commentStored
	callbackTaken
	atRest
)

var moments = []moment{anyTime, anyTime, anyTime, anyTime, starting, requestSent, requestSent, modelAnswers, modelAnswers, commentStored, callbackTaken}

// A life is one process, from its start to its kill.
type life struct {
	cmd    *exec.Cmd
	url    string
	aim    moment
	delay  time.Duration
	over   atomic.Bool
	exited chan struct{}
}

func (s *soak) spawn(aim moment, delay time.Duration) *life {
	_ = os.Remove(filepath.Join(s.world.Data, "url"))
	l := &life{aim: aim, delay: delay, exited: make(chan struct{})}
	l.cmd = exec.Command(s.binary, "up", "--listen", "127.0.0.1:0", "--workspace", s.world.Workspace)
	l.cmd.Env, l.cmd.Dir, l.cmd.Stdout, l.cmd.Stderr = s.world.Env, s.world.Workspace, s.log, s.log
	if err := l.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	mayRefuse := s.disk.full
	go func() {
		_ = l.cmd.Wait()
		if !l.over.Swap(true) && (!mayRefuse || l.cmd.ProcessState.ExitCode() != 1) {
			s.t.Errorf("Earshot ended by itself: %v", l.cmd.ProcessState)
		} else if l.cmd.ProcessState.Exited() {
			s.tally("starts refused on a full disk")
		}
		close(l.exited)
	}()
	s.current.Store(l)
	return l
}

// ready waits until the process listens, or has ended.
func (s *soak) ready(l *life) bool {
	for deadline := time.Now().Add(2 * time.Minute); l.url == "" && !l.over.Load(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("Earshot did not start")
		}
		url, _ := os.ReadFile(filepath.Join(s.world.Data, "url"))
		l.url = strings.TrimSpace(string(url))
	}
	return l.url != ""
}

func (l *life) kill() {
	l.over.Store(true)
	_ = l.cmd.Process.Kill()
	<-l.exited
}

// reach kills the process if it is aimed at this moment: at once where Earshot
// awaits a service's answer, and otherwise while it acts on what it was given.
func (s *soak) reach(m moment) {
	switch l := s.current.Load(); {
	case l.aim != m:
	case m == commentStored || m == callbackTaken:
		l.kill()
	default:
		time.AfterFunc(l.delay, l.kill)
	}
}

// rest lets the agents catch up, so that few steps meet the six crashes in a
// row that set a Trigger aside.
func (s *soak) rest(l *life) {
	api := rig.API{URL: l.url, Token: s.world.Token}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var status struct {
			Waiting int
			Problem string
			Workers []struct{ State string }
		}
		answer, err := api.Try(http.MethodGet, "/status", nil)
		if err != nil || answer.Decode(&status) != nil {
			return
		}
		busy := status.Waiting > 0 && status.Problem == ""
		for _, w := range status.Workers {
			busy = busy || w.State == "running" || w.State == "queued"
		}
		if !busy {
			return
		}
	}
}
