package soak

import (
	"cmp"
	cryptorand "crypto/rand"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/e2e/soak/check"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
)

const config = `[limits]
replies_per_thread = 1000

[github]
api_url = %q
token = "env:GITHUB_TOKEN"
webhook_secret = "env:GITHUB_WEBHOOK_SECRET"
trusted = ["sam"]

[[gate.rules]]
source = "github"
kind = "message"
action = "wake"`

// A soak is one Earshot, the services around it, and all that they have seen.
type soak struct {
	t           *testing.T
	binary      string
	world       *rig.World
	github      *githubtest.Server
	callbackURL string
	disk        *disk
	log         *os.File
	planted     string
	keys        *check.Keys

	// plan is drawn from in a fixed order; timing shifts the other two.
	plan, order *rand.Rand
	faults      dice

	acts, webhooks, issue int
	unsent                []request

	current atomic.Pointer[life]
	calm    atomic.Bool
	// lastShown has each Worker's latest prompt by its task's tag, to explain a finding.
	lastShown sync.Map

	mu                      sync.Mutex
	events, jobs, callbacks map[string][]string
	counts                  map[string]int
}

func TestSoak(t *testing.T) {
	kills := setting(t, "EARSHOT_SOAK_KILLS", 30)
	s := newSoak(t, rig.Binary(t))
	verdict := s.run(kills, 3*time.Minute)
	for _, f := range verdict.Findings[:min(len(verdict.Findings), 40)] {
		t.Errorf("%s: %s", f.Rule, f.Detail)
		if shown, ok := s.lastShown.Load(taskTag.FindString(f.Detail)); ok {
			t.Logf("Its Worker was last shown:\n%s", shown)
		}
	}
	for _, name := range []string{"Triggers decided", "comments posted", "jobs done", "Workers done", "edits", "callbacks", "cited IDs"} {
		if verdict.Counts[name] == 0 && kills >= 30 {
			t.Errorf("the run shows nothing, as it has no %s", name)
		}
	}
	maps.Copy(verdict.Counts, s.counts)
	for _, name := range slices.Sorted(maps.Keys(verdict.Counts)) {
		t.Logf("%6d %s", verdict.Counts[name], name)
	}
	t.Logf("%6d findings", len(verdict.Findings))
}

func setting(t *testing.T, name string, fallback int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil || n < 0 {
		t.Fatalf("%s must be a whole number", name)
	}
	return n
}

func newSoak(t *testing.T, binary string) *soak {
	seed := uint64(setting(t, "EARSHOT_SOAK_SEED", 1))
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, n)) }
	s := &soak{
		t: t, binary: binary, github: githubtest.New(t), planted: "gh" + "p_" + (cryptorand.Text() + cryptorand.Text())[:36],
		plan: stream(1), order: stream(2), faults: dice{Rand: stream(3)},
		events: map[string][]string{}, jobs: map[string][]string{}, callbacks: map[string][]string{}, counts: map[string]int{},
	}
	format := modeltest.Formats[seed%uint64(len(modeltest.Formats))]
	t.Logf("seed %d, wire format %s", seed, format)
	s.world = rig.New(t, rig.Options{
		Script: s.serveModel, Format: format, Files: map[string]string{"tally.txt": "END\n"},
		Router: "context_tokens = 8000", // small, so that kills meet spills
		Env:    []string{"GITHUB_TOKEN=" + s.github.Token, "GITHUB_WEBHOOK_SECRET=" + s.github.Secret},
		Config: fmt.Sprintf(config, s.github.URL),
	})
	s.world.Model.Discard = true
	remote, address := filepath.Join(s.world.Home, "remote.git"), "https://github.example/"+githubtest.Repo+".git"
	s.world.Git("clone", "-q", "--bare", ".", remote)
	s.world.Git("remote", "add", "origin", address)
	s.world.Git("config", "url."+remote+".insteadOf", address)
	rig.WriteFiles(t, s.world.Workspace, map[string]string{".git/info/exclude": "/api/\n", "api/runs.txt": ""})

	s.keys = &check.Keys{Planted: map[string]string{
		"the unknown key": s.planted[4:], "the GitHub token": s.github.Token, "the model's key": s.world.ModelKey,
	}}
	s.github.Intercept(s.serveGitHub)
	receiver := httptest.NewServer(http.HandlerFunc(s.serveCallback))
	t.Cleanup(receiver.Close)
	s.callbackURL, s.disk = receiver.URL, mountDisk(t, s.world.Data)
	s.openLog()
	return s
}

func (s *soak) openLog() {
	var err error
	if s.log, err = os.OpenFile(filepath.Join(s.world.Home, "output"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600); err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() {
		if l := s.current.Load(); l != nil {
			l.kill()
		}
		s.log.Close()
		output, _ := os.ReadFile(s.log.Name())
		if at := strings.Index(string(output), "goroutine "); at >= 0 {
			s.t.Errorf("Earshot panicked:\n%.4000s", output[max(at-500, 0):])
		} else if s.t.Failed() {
			lines := regexp.MustCompile(`.*(level=(WARN|ERROR)|earshot: ).*`).FindAllString(string(output), -1)
			s.t.Logf("Earshot's last complaints:\n%s", strings.Join(lines[max(len(lines)-20, 0):], "\n"))
		}
	})
}

func (s *soak) tally(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[name]++
}

func (s *soak) note(in map[string][]string, name, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in[name] = append(in[name], id)
}

// run kills Earshot so many times, and then gives it so long to finish its work.
func (s *soak) run(kills int, patience time.Duration) check.Verdict {
	for n := 0; n < kills && !s.t.Failed(); n++ {
		s.live(n)
		if n%100 == 10 {
			// The write-ahead log and the spool hold things that are gone by the end.
			s.searchFiles()
		}
	}
	if s.disk.full {
		s.disk.free()
	}
	s.calm.Store(true)
	last := s.spawn(atRest, 0)
	if !s.ready(last) {
		s.t.FailNow()
	}
	if s.disk.mounted {
		// This time, no restart helps it to recover.
		for range 10 {
			s.act()
		}
		s.send(last)
		s.fillDisk(last, 0)
		time.Sleep(time.Second)
		s.disk.free()
	}
	if s.send(last); len(s.unsent) > 0 {
		s.t.Fatalf("%d requests are not acknowledged", len(s.unsent))
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(500 * time.Millisecond) {
		if !check.Run(s.evidence(last)).Breaks(check.NothingStuck) || time.Now().After(deadline) {
			s.searchFiles()
			s.keys.Search("the compressed rows", s.world.Unpacked())
			return check.Run(s.evidence(last))
		}
	}
}

// live starts Earshot, gives it traffic and kills it. The disk fills in one life
// of every 50, stays full through a start, and has room again in mid-life.
func (s *soak) live(n int) {
	aim, span, spare := moments[s.plan.IntN(len(moments))], time.Duration(s.plan.Int64N(int64(200*time.Millisecond))), s.plan.Uint64N(32)
	fills, frees := s.disk.mounted && n%50 == 20, s.disk.full && n%50 == 22
	if fills {
		aim = anyTime
	} else if n%5 == 4 {
		aim = atRest
	}
	for range 1 + s.plan.IntN(2) {
		s.act()
	}
	l := s.spawn(aim, span/30)
	defer s.tally("kills")
	defer l.kill()
	if aim == starting {
		time.Sleep(span / 3)
	}
	up := aim != starting && s.ready(l)
	if fills && up {
		s.send(l)
		s.fillDisk(l, spare)
	}
	if frees {
		s.disk.free()
	}
	if !up {
		return
	}
	if aim == atRest {
		s.send(l)
		s.rest(l)
		return
	}
	if aim != anyTime {
		span = 250 * time.Millisecond // should the moment not come
	}
	defer time.AfterFunc(span, l.kill).Stop()
	s.send(l)
	<-l.exited
}

func (s *soak) searchFiles() {
	for _, root := range []string{s.world.Data, s.log.Name()} {
		if err := s.keys.SearchFiles(root); err != nil {
			s.t.Error(err)
		}
	}
}

func (s *soak) evidence(l *life) check.Evidence {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := check.Evidence{
		URL: l.url, Token: s.world.Token, Keys: s.keys, Runs: s.world.ReadFile("api/runs.txt"),
		Events: s.events, Jobs: s.jobs, Callbacks: maps.Clone(s.callbacks),
	}
	for _, comment := range s.github.Comments() {
		if comment.Author == githubtest.Owner {
			e.Posts = append(e.Posts, comment.Body)
		}
	}
	return e
}
