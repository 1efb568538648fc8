package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
)

// maxDiff is how much of a patch is shown. All of it is applied.
const maxDiff = 1 << 20

// Diff implements [link.Workspaces].
func (m *Manager) Diff(ctx context.Context, id string) (link.Patch, error) {
	w, tip, err := m.delivered(ctx, id)
	if err != nil {
		return link.Patch{}, err
	}
	return m.show(ctx, w, w.Base, tip)
}

// delivered returns a Worker's record and the tip of its branch.
func (m *Manager) delivered(ctx context.Context, id string) (*worker, string, error) {
	w, err := m.load(id)
	if err != nil {
		return nil, "", err
	}
	if w.Checkout.InPlace {
		return nil, "", fmt.Errorf("%s worked in place, in a folder that is not a git repository: its changes are already in your files", id)
	}
	switch tip := (git{dir: w.Top}).commit(ctx, w.branchRef()); {
	case tip != "":
		return w, tip, nil
	case w.Tip != "":
		return nil, "", fmt.Errorf("the branch %s is gone; `git branch %[1]s %.12s` may bring it back", w.branch(), w.Tip)
	}
	return nil, "", fmt.Errorf("%s has delivered no changes", id)
}

// show names binary files without their content, which could not be redacted.
func (m *Manager) show(ctx context.Context, w *worker, from, to string) (link.Patch, error) {
	m.keysOf(w).learnWork(ctx, w)
	user := git{dir: w.Top}
	files, err := user.list(ctx, "diff-tree", "-r", "--name-only", "-z", from, to)
	if err != nil {
		return link.Patch{}, err
	}
	for i, name := range files {
		files[i] = record.Storable(m.scrub(name))
	}
	head := &headBuffer{limit: maxDiff}
	scrubbed := m.Secrets.Scrubber().Writer(head)
	err = user.stream(ctx, scrubbed, "diff-tree", "-p", "-M", from, to)
	if err := errors.Join(err, scrubbed.Close()); err != nil {
		return link.Patch{}, err
	}
	diff := string(head.data)
	if head.total > maxDiff {
		diff = diff[:strings.LastIndexByte(diff, '\n')+1]
		diff += fmt.Sprintf("[%d more bytes were cut; `git diff %.12s %s` shows all]\n", head.total-int64(len(diff)), from, w.branch())
	}
	return link.Patch{Branch: w.branch(), Files: files, Diff: record.Storable(diff)}, nil
}

// Apply implements [link.Workspaces]. After an earlier apply, it applies what
// the Worker has done since.
func (m *Manager) Apply(ctx context.Context, id string) (link.Patch, error) {
	unlock, err := m.lock(ctx, id)
	if err != nil {
		return link.Patch{}, err
	}
	defer unlock()
	m.applying.Lock()
	defer m.applying.Unlock()
	w, tip, err := m.delivered(ctx, id)
	if err != nil {
		return link.Patch{}, err
	}
	from, err := m.unapplied(ctx, w, tip)
	if err != nil {
		return link.Patch{}, err
	}
	patch, err := m.show(ctx, w, from, tip)
	if err != nil {
		return link.Patch{}, err
	}
	// Once git is writing files, a caller who goes away must not stop it halfway.
	if err := m.applyWhole(context.WithoutCancel(ctx), w, from, tip); err != nil {
		return link.Patch{}, err
	}
	w.Applied = tip
	m.keysOf(w).learnWork(ctx, w)
	// The files have changed, so this is a success; a repeat looks at them anyway.
	_ = m.save(w)
	return patch, nil
}

// unapplied returns the commit from which the patch to tip fits the user's files.
func (m *Manager) unapplied(ctx context.Context, w *worker, tip string) (string, error) {
	fits := func(from, to string) error { return m.applyRange(ctx, w, from, to, "--check") }
	already := fmt.Errorf("the changes of %s are already in your files; nothing was changed", w.ID)
	from := w.Base
	// A patch that only adds lines can fit twice, so look for the earlier one first.
	if w.Applied != "" && (fits(w.Applied, w.Base) == nil || fits(w.Base, w.Applied) != nil) {
		from = w.Applied
	}
	if from == tip {
		if fits(tip, w.Base) != nil {
			return "", fmt.Errorf("the changes of %s were already applied, and those lines have been edited since; nothing was changed", w.ID)
		}
		return "", already
	}
	conflict := fits(from, tip)
	switch {
	case conflict == nil:
		return from, nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case fits(tip, w.Base) == nil:
		return "", already
	}
	return "", fmt.Errorf("the changes of %s conflict with your files, so nothing was changed (%w); "+
		"commit your own changes and run `git cherry-pick %.12s..%s` to resolve it, or ask for the work again",
		w.ID, conflict, from, w.branch())
}

// applyRange runs git apply on the difference between two commits. Git checks
// every file before it writes one, and leaves the index alone.
func (m *Manager) applyRange(ctx context.Context, w *worker, from, to string, options ...string) error {
	patch, err := os.CreateTemp(m.scratchDir(), "")
	if err != nil {
		return err
	}
	defer os.Remove(patch.Name())
	defer patch.Close()
	user := git{dir: w.Top}
	if err := user.stream(ctx, patch, "diff-tree", "-p", "--binary", "--full-index", from, to); err != nil {
		return err
	}
	if info, err := patch.Stat(); err != nil || info.Size() == 0 {
		return err
	}
	return user.run(ctx, append(append([]string{"apply", "--whitespace=nowarn"}, options...), patch.Name())...)
}
