package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// recordVersion is the format of a Worker's folder under workers/.
const recordVersion = 2

// A worker is the runner's own record of a clone. Every commit that it names can
// be read in the Worker's side repository.
type worker struct {
	Version  int           `json:"version"`
	ID       string        `json:"id"`
	Checkout link.Checkout `json:"checkout"`
	// Top is the user's repository or, if Plain, their folder. Prefix is the workspace's path in it.
	Top    string `json:"top"`
	Prefix string `json:"prefix,omitempty"`
	Plain  bool   `json:"plain,omitempty"`
	// History names the store that the clone shares with others.
	History string       `json:"history"`
	Author  git.Identity `json:"author"`

	// Start is the commit that the work began on. Snapshot, if there is one, adds
	// the user's uncommitted changes to it.
	Start    string `json:"start"`
	Snapshot string `json:"snapshot,omitempty"`
	// Remote is the user's name for what the clone calls origin, and Repo the one that the task is about, on Host.
	Remote string        `json:"remote,omitempty"`
	Repo   string        `json:"repo,omitempty"`
	Host   link.CodeHost `json:"host,omitzero"`
	// Fresh says that a branch on the remote counts before the user's own.
	Fresh bool `json:"fresh,omitempty"`
	// Line is the branch that the work is meant for, and Standard the default branch.
	Line     string `json:"line,omitempty"`
	Standard string `json:"standard,omitempty"`
	// Bases has each commit that those two have been at in the clone.
	Bases []string `json:"bases,omitempty"`
	// Followed has further branches that are kept up to date in the clone.
	Followed []string `json:"followed,omitempty"`
	// Taken has the commits that the Worker was handed by name.
	Taken []string `json:"taken,omitempty"`
	// Sightings has the user's commits, oldest first, and Brought the work of other Workers.
	Sightings []sighting `json:"sightings,omitempty"`
	Brought   []span     `json:"brought,omitempty"`
	// Dropped has the commits that a person has taken off one of the Worker's branches.
	Dropped []string `json:"dropped,omitempty"`

	// Hooks has those of the user's repository, and Failed those that have refused the work.
	Hooks  []string `json:"hooks,omitempty"`
	Failed []string `json:"failed,omitempty"`
	// Copied has the paths that came from the copy setting, and Written those that the file tools changed.
	Copied  []string `json:"copied,omitempty"`
	Written []string `json:"written,omitempty"`
	// Guided has the folders that had a guide when the clone was made, which was first at Made.
	Guided []string  `json:"guided,omitempty"`
	Made   time.Time `json:"made,omitzero"`
	// Invoked has the commands that a person has given the Worker.
	Invoked []string `json:"invoked,omitempty"`
	// Authored has the values like secrets in the work that the user has applied.
	Authored []string `json:"authored,omitempty"`

	// Deliveries has the latest few, oldest first.
	Deliveries []delivery `json:"deliveries,omitempty"`
	// Moved is where a sync has put the clone since the latest.
	Moved delivery `json:"moved,omitzero"`
	// Reviewed is the one that a diff showed since the last apply.
	Reviewed delivery `json:"reviewed,omitzero"`
	Applied  delivery `json:"last_applied,omitzero"`
	// Own has the lineage of each commit that is a Worker's and no person's.
	Own map[string]bool `json:"own"`
	// Branches has what each of the Worker's branches in the user's repository was last known to hold.
	Branches map[string]delivery `json:"branches"`
	Pushed   pushed              `json:"pushed,omitzero"`
	// Sent has each commit that a push may have sent, and whether it is Earshot's own.
	Sent map[string]bool `json:"sent"`

	// News is what the call Told found. A repeat of that call gets it again.
	Told string   `json:"told,omitempty"`
	News []string `json:"news,omitempty"`
	// Unclaimed is when the clone was finished, if no caller has heard of it.
	Unclaimed time.Time `json:"unclaimed,omitzero"`
	// Removed says that the clone is gone, and Restores how often it has come back.
	Removed  bool  `json:"removed,omitempty"`
	Restores int64 `json:"restores,omitempty"`
}

// A delivery is one state of a Worker's work.
type delivery struct {
	// Base and Whole are the two ends of what diff shows and apply brings.
	Base  string `json:"base"`
	Whole string `json:"whole"`
	// Fork is the commit under Base, if Base has uncommitted changes of the user's.
	Fork string `json:"fork,omitempty"`
	// Commit is what goes on a branch, and is empty if the work cannot stand alone.
	// Whole has the files in Unfiltered besides.
	Commit     string   `json:"commit,omitempty"`
	Unfiltered []string `json:"unfiltered,omitempty"`
	// Raw is the clone's HEAD, with any uncommitted changes of the user's under it.
	Raw string `json:"raw"`
	// Branch is where it was put, if anywhere.
	Branch string `json:"branch,omitempty"`
	// Checked says that the hooks have had their say, which HookNotice sums up.
	Checked    bool   `json:"checked,omitempty"`
	HookNotice string `json:"hook_notice,omitempty"`
}

func (d delivery) empty() bool { return d.Base == d.Whole }

func (d delivery) forked() string { return cmp.Or(d.Fork, d.Base) }

// pushed is a branch on a remote, as the Worker last left it or took it over.
type pushed struct {
	Remote string `json:"remote"`
	Branch string `json:"branch"`
	Base   string `json:"base"`
	Commit string `json:"commit"`
	// Work is what Commit was made of, which may stand on commits of the user's that the remote lacks.
	Work delivery `json:"work"`
}

const branchPrefix = "earshot/"

func (w *worker) branch() string { return branchPrefix + w.ID }

// first is the commit that the clone had at its start.
func (w *worker) first() string { return cmp.Or(w.Snapshot, w.Checkout.Commit, w.Start) }

func (w *worker) latest() delivery {
	if len(w.Deliveries) == 0 {
		return delivery{}
	}
	return w.Deliveries[len(w.Deliveries)-1]
}

// footing is the state of the work that the clone goes on from.
func (w *worker) footing() delivery {
	if w.Moved.Raw != "" {
		return w.Moved
	}
	return w.latest()
}

func blankWorker() *worker {
	return &worker{
		Version: recordVersion, Author: git.Earshot,
		Own: map[string]bool{}, Branches: map[string]delivery{}, Sent: map[string]bool{},
	}
}

// newWorker begins the record of a clone of a workspace.
func newWorker(ctx context.Context, id string, source Source) (w *worker, err error) {
	w = blankWorker()
	w.ID, w.Checkout = id, link.Checkout{Workspace: source.Name, Setup: source.Setup}
	if _, err := git.Version(ctx); err != nil {
		return nil, err
	}
	if w.Top, w.Prefix, err = git.Locate(ctx, source.Path); err != nil {
		return nil, err
	}
	var found []remote
	if w.Plain = w.Top == ""; w.Plain {
		w.Top = source.Path
	} else {
		found = remotes(ctx, git.In(w.Top))
	}
	w.Checkout.Identity = identify(source.Path, w.Prefix, found)
	w.History, err = historyName(ctx, w)
	return w, err
}

func (m *Manager) recordDir(id string) string  { return filepath.Join(m.Dir, "workers", id) }
func (m *Manager) recordPath(id string) string { return filepath.Join(m.recordDir(id), "worker.json") }

var (
	errNoClone = errors.New("has no clone on this runner")
	errRemoved = errors.New("the clone was removed; sync makes it again, with all that was delivered")
)

// load reads a record, which may be of an earlier version.
func (m *Manager) load(id string) (*worker, error) {
	if err := disk.CheckID(id); err != nil {
		return nil, err
	}
	w := blankWorker()
	switch err := disk.Load(m.recordPath(id), w); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s %w", id, errNoClone)
	case err != nil:
		return nil, fmt.Errorf("read the record of %s: %w", id, err)
	case w.Version > recordVersion:
		return nil, fmt.Errorf("the clone of %s was made by a newer Earshot; upgrade this runner", id)
	}
	return w, nil
}

// loadCurrent is for a caller that only reads the record, and does not have the Worker's turn.
func (m *Manager) loadCurrent(ctx context.Context, id string) (*worker, error) {
	if w, err := m.load(id); err != nil || w.Version == recordVersion {
		return w, err
	}
	s, leave, err := m.visit(ctx, id)
	if err != nil {
		return nil, err
	}
	leave()
	return s.worker, nil
}

// loadPresent is loadCurrent for a caller that needs the clone's files.
func (m *Manager) loadPresent(ctx context.Context, id string) (*worker, error) {
	w, err := m.loadCurrent(ctx, id)
	if err == nil && w.Removed {
		return nil, errRemoved
	}
	return w, err
}

func (m *Manager) save(w *worker) error { return disk.Save(m.recordPath(w.ID), w) }

// added returns a list with an item at its end, unless it is there or empty.
func added(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
