// Package workspace gives each Worker its own clone and brings its work back.
//
// Start at [Open]. The user's index and files change only in [Manager.Apply].
// Once a Worker has a clone, nothing in it is trusted: this package runs git
// there only through [Options.Run], and opens its files only through [os.Root].
package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"earshot/internal/config"
	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/redact"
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
	// Tree is the clone, or the user's own folder. Dir is where in it commands start.
	Tree, Dir string
	InPlace   bool
}

// The folders in a place's private one.
const homeFolder, tmpFolder, treeFolder = "home", "tmp", "repo"

// Options is what a [Manager] needs.
type Options struct {
	// Dir holds the clones and records, and lies in DataDir.
	Dir, DataDir string
	// Hidden has the real paths that are kept from Workers even inside a workspace.
	Hidden []string
	// Sources begins with the default one.
	Sources []Source
	Secrets *redact.Set
	// Found is told what was scrubbed from a file that a Worker read.
	Found func(where string, findings []redact.Finding)
	// Run runs a shell script with arguments as a job at the top of the tree, and fails if it does.
	Run func(ctx context.Context, place Place, script string, args ...string) error
}

// A Manager implements [link.Workspaces].
type Manager struct {
	Options
	// turns has, for each Worker with a call under way, a channel that closes at its end.
	turns sync.Map
	// applying keeps two patches from being checked against the same files.
	applying sync.Mutex
	// keys has, for each of the user's folders, a function that gives its [Keys].
	keys sync.Map
}

// recordVersion is the format of a Worker's folder under workers/.
const recordVersion = 1

// A worker is the runner's own record of a clone.
type worker struct {
	Version  int           `json:"version"`
	ID       string        `json:"id"`
	Checkout link.Checkout `json:"checkout"`
	// Top is the user's repository or plain folder, and Prefix the workspace's
	// path in it.
	Top    string `json:"top"`
	Prefix string `json:"prefix,omitempty"`
	// Base is the commit that the Worker started from, Tip the last one
	// delivered, and Applied the last one applied to the user's files.
	Base    string `json:"base,omitempty"`
	Tip     string `json:"tip,omitempty"`
	Applied string `json:"applied,omitempty"`
	// Authored has the values like secrets that a Worker in place wrote itself.
	Authored []string `json:"authored,omitempty"`
	// Removed says that the clone is gone, and Restores how often it has come back.
	Removed  bool  `json:"removed,omitempty"`
	Restores int64 `json:"restores,omitempty"`
}

func (w *worker) branch() string    { return "earshot/" + w.ID }
func (w *worker) branchRef() string { return "refs/heads/" + w.branch() }

// baseRef keeps the base from git's garbage collection.
func (w *worker) baseRef() string { return "refs/earshot/base/" + w.ID }

// keptRef does the same for the work of a removed clone, whatever becomes of its branch.
func (w *worker) keptRef() string { return "refs/earshot/kept/" + w.ID }

// Open readies the folders of a Manager.
func Open(options Options) (*Manager, error) {
	m := &Manager{Options: options}
	for _, source := range m.Sources {
		m.Keys(source.Path)
	}
	return m, errors.Join(os.RemoveAll(m.scratchDir()), os.MkdirAll(m.scratchDir(), 0o700))
}

// Keys returns those of one of the user's folders.
func (m *Manager) Keys(dir string) *Keys {
	keys, _ := m.keys.LoadOrStore(dir, sync.OnceValue(func() *Keys { return OpenKeys(dir, m.Hidden, m.Secrets) }))
	return keys.(func() *Keys)()
}

func (m *Manager) keysOf(w *worker) *Keys { return m.Keys(filepath.Join(w.Top, w.Prefix)) }

// hidden reports whether a path in tree is kept from Workers. As in the sandbox,
// the tree itself is open even if a folder around it is hidden.
func (m *Manager) hidden(tree, path string) bool {
	return slices.ContainsFunc(m.Hidden, func(closed string) bool { return within(tree, closed) && within(closed, path) })
}

func (m *Manager) scratchDir() string          { return filepath.Join(m.Dir, "scratch") }
func (m *Manager) recordDir(id string) string  { return filepath.Join(m.Dir, "workers", id) }
func (m *Manager) recordPath(id string) string { return filepath.Join(m.recordDir(id), "worker.json") }

// Describe lists the workspaces as they are now.
func (m *Manager) Describe(ctx context.Context) []link.Workspace {
	var all []link.Workspace
	for _, source := range m.Sources {
		described := link.Workspace{Name: source.Name, Repos: []string{}}
		if top, _, err := locate(ctx, source.Path); err == nil && top != "" {
			described.Git, described.Repos = true, repoNames(remotes(ctx, git{dir: top}))
		}
		all = append(all, described)
	}
	return all
}

// Source returns a workspace by its name or, with none, the default one.
func (m *Manager) Source(name string) (Source, error) {
	var names []string
	for _, source := range m.Sources {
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
		w, err := m.loadPresent(workerID)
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
	return Place{Workspace: source.Name, Private: private, Tree: source.Path, Dir: source.Path, InPlace: true}
}

func (m *Manager) placeOf(w *worker) Place { return w.placeIn(filepath.Join(m.Dir, "clones")) }

func (w *worker) placeIn(folder string) Place {
	place := Place{Workspace: w.Checkout.Workspace, Private: filepath.Join(folder, w.ID), Tree: w.Top, InPlace: w.Checkout.InPlace}
	if !place.InPlace {
		place.Tree = filepath.Join(place.Private, treeFolder)
	}
	place.Dir = filepath.Join(place.Tree, w.Prefix)
	return place
}

func (p Place) makeFolders() error {
	return errors.Join(os.MkdirAll(filepath.Join(p.Private, homeFolder), 0o700), os.MkdirAll(filepath.Join(p.Private, tmpFolder), 0o700))
}

// openTree opens the files of a place. A job may have swapped the clone itself
// for a link, so that too is opened from within a root.
func (p Place) openTree() (*os.Root, error) {
	if p.InPlace {
		return os.OpenRoot(p.Tree)
	}
	private, err := os.OpenRoot(p.Private)
	if err != nil {
		return nil, err
	}
	defer private.Close()
	// The trailing dot makes this fail for a FIFO, where it would wait.
	return private.OpenRoot(treeFolder + "/.")
}

var errNoClone = errors.New("has no clone on this runner")

func (m *Manager) load(id string) (*worker, error) {
	if err := disk.CheckID(id); err != nil {
		return nil, err
	}
	var w worker
	switch err := disk.Load(m.recordPath(id), &w); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s %w", id, errNoClone)
	case err != nil:
		return nil, fmt.Errorf("read the record of %s: %w", id, err)
	case w.Version > recordVersion:
		return nil, fmt.Errorf("the clone of %s was made by a newer Earshot; upgrade this runner", id)
	}
	return &w, nil
}

// loadPresent is load for a caller that needs the clone's files.
func (m *Manager) loadPresent(id string) (*worker, error) {
	w, err := m.load(id)
	if err != nil || !w.Removed {
		return w, err
	}
	return nil, fmt.Errorf("the clone of %s was removed after its end; what it delivered is on %s", id, w.branch())
}

func (m *Manager) save(w *worker) error { return disk.Save(m.recordPath(w.ID), w) }
