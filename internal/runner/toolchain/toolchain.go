// Package toolchain works out what the user's own tools need inside a sandbox.
//
// [New] costs nothing; the tools are asked for their settings in the background,
// from [Set.Warm] or the first use on. A method waits for the first answers only
// until its context ends, and then goes by the environment alone. No registry is
// known in advance, and no credential in a tool's settings is passed on.
package toolchain

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// How long answers are kept. Incomplete ones are retried sooner.
const (
	keepFor    = 10 * time.Minute
	retryAfter = 30 * time.Second
)

// A Set is the tools of one user. It is safe for concurrent use.
type Set struct {
	environ          []string
	vars             map[string]string
	golang, npm, pip memo[map[string]string]
	// trusted has the folders of PATH whose programs may run outside the sandbox.
	trusted []string
	// files has the addresses that the Python indexes link to.
	files memo[[]string]
	// program and seeds are those of ShareGoCache.
	program, seeds string
	// scripts has a [script] for each path that Masks has read.
	scripts sync.Map
}

// New returns the tools that environ, usually [os.Environ], leads to.
func New(environ []string) *Set {
	s := &Set{environ: environ, vars: map[string]string{}}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		s.vars[name] = value
	}
	s.trusted = s.path()
	s.golang.lookUp, s.npm.lookUp, s.pip.lookUp, s.files.lookUp = s.askGo, s.askNPM, s.askPip, s.askIndexes
	return s
}

// Warm begins to ask the tools, and returns at once. It uses no network.
func (s *Set) Warm() {
	s.golang.refresh()
	s.npm.refresh()
	s.pip.refresh()
}

// Distrust keeps the programs in folders that jobs can write, such as a project's
// virtualenv, from being asked anything. It returns PATH without them. Jobs still
// get all of it. Call this before any other method.
func (s *Set) Distrust(folders []string) (path string) {
	trusted := slices.DeleteFunc(s.path(), func(dir string) bool {
		real, _ := filepath.EvalSymlinks(dir)
		return slices.ContainsFunc(folders, func(folder string) bool {
			return strings.HasPrefix(dir+"/", folder+"/") || strings.HasPrefix(real+"/", folder+"/")
		})
	})
	path = strings.Join(trusted, string(filepath.ListSeparator))
	s.trusted, s.environ = trusted, append(slices.Clone(s.environ), "PATH="+path)
	return path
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
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.value
}

func exists(elem ...string) bool {
	_, err := os.Stat(filepath.Join(elem...))
	return err == nil
}
