// Package workspace gives each Worker its own clone and brings its work back.
//
// Start at [Open]. The user's index and files change only in [Manager.Apply].
// Once a Worker has a clone, nothing in it is trusted: this package runs git
// there only through [Options.Run], and opens its files only through [os.Root].
// All merging and checking is done in repositories of its own; see [session].
package workspace

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/git"
)

// A Source is one of the user's folders. Its Path is absolute, with no symbolic link in it.
type Source struct {
	Name string
	config.Workspace
}

// A Place is where a command runs.
type Place struct {
	// Workspace names the [Source].
	Workspace string
	// Private is the folder that holds HOME, TMPDIR and, unless InPlace, Tree.
	Private string
	// Tree is the clone or, for the owner's jobs, the user's own folder. Dir is where in it commands start.
	Tree, Dir string
	InPlace   bool
	// History has the folders that a clone reads its history from.
	History []string
	// Author is who makes the commits there.
	Author git.Identity
}

// The folders in a place's private one.
const homeFolder, tmpFolder, treeFolder = "home", "tmp", "repo"

// Options is what a [Manager] needs.
type Options struct {
	// Dir holds the clones and records, and lies in DataDir.
	Dir, DataDir string
	// Annex, if set, holds new clones in place of Dir.
	Annex   string
	Secrets *redact.Set
	// Found is told what was scrubbed from a file that a Worker read.
	Found func(where string, findings []redact.Finding)
	// Run runs a shell script with arguments as a job at the top of the tree, and fails if it does.
	Run func(ctx context.Context, place Place, script string, args ...string) error
	// Busy reports whether a job of a Worker is running.
	Busy func(workerID string) bool
}

// A Manager implements [link.Workspaces].
type Manager struct {
	Options
	layout atomic.Pointer[Layout]
	// turns has, for each Worker with a call under way, a channel that closes at its end.
	turns sync.Map
	// applying keeps two patches from being checked against the same files.
	applying sync.Mutex
	// keys has, for each of the user's folders, a function that gives its [Keys].
	keys sync.Map
	// looks has the latest [look] at each remote.
	looks sync.Map

	// gitLock is open in each git that writes to Dir. Once settled is closed, no
	// such git of an earlier runner is left.
	gitLock *os.File
	settled chan struct{}

	life  context.Context
	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// Open readies the folders of a Manager, and undoes any apply that was cut short.
func Open(options Options, layout Layout) (m *Manager, err error) {
	m = &Manager{Options: options, settled: make(chan struct{})}
	m.Arrange(layout)
	if err := os.MkdirAll(m.scratchDir(), 0o700); err != nil {
		return nil, err
	}
	if m.gitLock, err = os.OpenFile(filepath.Join(m.Dir, "git.lock"), os.O_RDONLY|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if err := m.recoverApplies(); err != nil {
		slog.Error(err.Error())
	}
	m.life, m.stop = context.WithCancel(context.Background())
	m.tasks.Go(m.settle)
	return m, nil
}

// Close ends the work that goes on without a caller.
func (m *Manager) Close() error {
	m.stop()
	m.tasks.Wait()
	return m.gitLock.Close()
}

// Keys returns those of one of the user's folders.
func (m *Manager) Keys(dir string) *Keys {
	keys, _ := m.keys.LoadOrStore(dir, sync.OnceValue(func() *Keys { return OpenKeys(dir, m.hiddenPaths(), m.Secrets) }))
	return keys.(func() *Keys)()
}

func (m *Manager) keysOf(w *worker) *Keys { return m.Keys(filepath.Join(w.Top, w.Prefix)) }

// hidden reports whether a path in tree is kept from Workers. As in the sandbox,
// the tree itself is open even if a folder around it is hidden.
func (m *Manager) hidden(tree, path string) bool {
	return slices.ContainsFunc(m.hiddenPaths(), func(closed string) bool { return within(tree, closed) && within(closed, path) })
}

func (m *Manager) scratchDir() string { return filepath.Join(m.Dir, "scratch") }

// Describe lists the workspaces as they are now.
func (m *Manager) Describe(ctx context.Context) []link.Workspace {
	var all []link.Workspace
	for _, source := range m.Sources() {
		all = append(all, Describe(ctx, source.Name, source.Path))
	}
	return all
}

// Describe looks at one of the user's folders.
func Describe(ctx context.Context, name, path string) link.Workspace {
	described := link.Workspace{Name: name, Repos: []string{}, Identity: identify(path, "", nil)}
	if top, prefix, err := git.Locate(ctx, path); err == nil && top != "" {
		found := remotes(ctx, git.In(top))
		described.Git, described.Identity = true, identify(path, prefix, found)
		describe(&described, found)
	}
	return described
}

// Source returns a workspace by its name or, with none, the default one.
func (m *Manager) Source(name string) (Source, error) {
	var names []string
	for _, source := range m.Sources() {
		if name == "" || name == source.Name {
			return source, nil
		}
		names = append(names, source.Name)
	}
	return Source{}, fmt.Errorf("this runner has no workspace %.80q; it has: %s", name, strings.Join(names, ", "))
}

// Place says where the jobs of a Worker run or, with no Worker, those of a
// workspace's owner.
func (m *Manager) Place(ctx context.Context, workerID, workspace string) (Place, error) {
	if workerID != "" {
		w, err := m.loadPresent(ctx, workerID)
		if err != nil {
			return Place{}, err
		}
		m.keysOf(w).learnWork(ctx, w)
		return m.placeOf(w), nil
	}
	source, err := m.Source(workspace)
	if err != nil {
		return Place{}, err
	}
	place := m.ownersPlace(source)
	return place, place.makeFolders()
}

func (m *Manager) ownersPlace(source Source) Place {
	private := filepath.Join(m.Dir, "owner", source.Name)
	return Place{Workspace: source.Name, Private: private, Tree: source.Path, Dir: source.Path, InPlace: true, Author: git.Earshot}
}

func (m *Manager) placeOf(w *worker) Place {
	private := m.Private(clonesFolder, w.ID)
	if strings.HasPrefix(w.ID, tokenPrefix) {
		private = m.Private(tokensFolder, w.ID)
	}
	return Place{
		Workspace: w.Checkout.Workspace, Private: private, Author: w.Author,
		Tree: filepath.Join(private, treeFolder), Dir: filepath.Join(private, treeFolder, w.Prefix),
		History: []string{filepath.Join(m.sideDir(w.ID), "objects"), filepath.Join(m.sharedDir(w.History), "objects")},
	}
}

func (p Place) makeFolders() error {
	return errors.Join(os.MkdirAll(filepath.Join(p.Private, homeFolder), 0o700), os.MkdirAll(filepath.Join(p.Private, tmpFolder), 0o700))
}

// openTree opens the files of a place.
func (p Place) openTree() (*os.Root, error) { return p.open(treeFolder) }

// open opens one of the folders in a place's private one, which a job may have swapped for a link.
func (p Place) open(folder string) (*os.Root, error) {
	private, err := os.OpenRoot(p.Private)
	if err != nil {
		return nil, err
	}
	defer private.Close()
	if _, err := private.Readlink(folder); err == nil {
		return nil, fmt.Errorf("the folder %s has become a link", folder)
	}
	// The trailing dot makes this fail for a FIFO, where it would wait.
	return private.OpenRoot(folder + "/.")
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
