// Package toolchain works out what the user's own tools need inside a sandbox.
//
// [New] costs nothing. Each tool is learned in the background, once it is needed;
// tools.go has the table. A method waits for first answers only until its context
// ends, and then goes by the user's files and variables alone. No registry is known
// in advance, and no credential in a tool's settings is passed on.
package toolchain

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// How long answers are kept. Incomplete ones are retried sooner.
const (
	keepFor    = 10 * time.Minute
	retryAfter = 30 * time.Second
)

// A Set is the tools of one user. It is safe for concurrent use.
type Set struct {
	environ []string
	vars    map[string]string
	golang  memo[map[string]string]
	// learners follow the table of tools, and marked has them by the files that call for them.
	learners []*learner
	marked   map[string][]*learner
	surveyed sync.Map
	versions memo[map[string]string]
	// distrusted has, as its keys, the folders that jobs can write to.
	distrusted sync.Map
	// program and seeds are those of ShareGoCache, and notes is the folder of Remember.
	program, seeds, notes string
	// scripts has a [script] for each path that Masks has read.
	scripts  sync.Map
	searched atomic.Pointer[search]
	// layering is held while a virtualenv is made.
	layering sync.Mutex
}

// New returns the tools that environ, usually [os.Environ], leads to.
func New(environ []string) *Set { return newSet(environ, tools) }

// Offline is [New] for only those tools whose settings are read, with nothing to learn from the network.
func Offline(environ []string) *Set {
	return newSet(environ, slices.DeleteFunc(slices.Clone(tools), func(t tool) bool { return t.words != "" }))
}

func newSet(environ []string, tools []tool) *Set {
	s := &Set{environ: environ, vars: byName(environ), marked: map[string][]*learner{}}
	s.golang.lookUp, s.versions.lookUp = s.askGo, s.askVersions
	for _, t := range tools {
		l := s.newLearner(t)
		s.learners = append(s.learners, l)
		for mark := range strings.FieldsSeq(t.marks) {
			s.marked[mark] = append(s.marked[mark], l)
		}
	}
	return s
}

// Warm begins to ask the tools that are needed, and returns at once. It uses no network.
func (s *Set) Warm() {
	for _, l := range s.learners {
		l.given.refresh()
		if l.needed.Load() {
			l.told.refresh()
		}
	}
}

// Distrust keeps the programs in folders that jobs can write, such as a project's
// virtualenv, from being asked anything. It returns PATH without them. Jobs still
// get all of it. The folders of earlier calls stay distrusted.
func (s *Set) Distrust(folders []string) (path string) {
	for _, folder := range folders {
		s.distrusted.Store(folder, true)
	}
	return strings.Join(s.trusted(), string(filepath.ListSeparator))
}

// trusted returns the folders of PATH whose programs may run outside the sandbox.
func (s *Set) trusted() []string {
	return slices.DeleteFunc(s.path(), func(dir string) bool { return !s.trusts(dir) })
}

// trusts reports whether path lies outside the folders that jobs can write.
func (s *Set) trusts(path string) bool {
	real, _ := filepath.EvalSymlinks(path)
	for folder := range s.distrusted.Range {
		if within(folder.(string), path+"/") || within(folder.(string), real+"/") {
			return false
		}
	}
	return true
}

// path returns the folders on PATH. Relative ones would lead into the workspace.
func (s *Set) path() (dirs []string) {
	for _, dir := range filepath.SplitList(s.vars["PATH"]) {
		if filepath.IsAbs(dir) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}

// A memo keeps a costly answer. An old one serves while the next is looked up.
type memo[T any] struct {
	lookUp func(context.Context) (T, error)

	mu      sync.Mutex
	value   T
	expires time.Time
	busy    bool
	// answered is closed once there is a value.
	answered chan struct{}
}

func (m *memo[T]) refresh() (answered <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answered == nil {
		m.answered = make(chan struct{})
	}
	if !m.busy && time.Now().After(m.expires) {
		m.busy = true
		go func() { m.keep(m.lookUp(context.Background())) }()
	}
	return m.answered
}

func (m *memo[T]) keep(value T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.expires.IsZero() {
		m.value = value
		close(m.answered)
	}
	m.busy, m.expires = false, time.Now().Add(retryAfter)
	if err == nil {
		m.value, m.expires = value, time.Now().Add(keepFor)
	}
}

// get returns the zero value if ctx ends before the first answer.
func (m *memo[T]) get(ctx context.Context) T {
	select {
	case <-m.refresh():
	case <-ctx.Done():
	}
	return m.peek()
}

func (m *memo[T]) peek() T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value
}

func byName(environ []string) map[string]string {
	vars := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	return vars
}

// pairs returns the variables that have a value, sorted by name.
func pairs(vars map[string]string) (environ []string) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if vars[name] != "" {
			environ = append(environ, name+"="+vars[name])
		}
	}
	return environ
}

func exists(elem ...string) bool {
	_, err := os.Stat(filepath.Join(elem...))
	return err == nil
}
