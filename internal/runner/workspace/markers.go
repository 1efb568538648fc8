package workspace

import (
	"context"
	"fmt"
	"slices"

	"earshot/internal/redact"
)

// strayMarker returns the first marker in text that stands for a hidden value. One
// that the Worker's base has, as a manual or a test may, is mere text.
func strayMarker(ctx context.Context, w *worker, text string) string {
	for _, marker := range slices.Compact(slices.Sorted(slices.Values(redact.Markers(text)))) {
		if w.Base == "" || (git{dir: w.Top}).run(ctx, "grep", "--quiet", "-F", "-e", marker, w.Base, "--") != nil {
			return marker
		}
	}
	return ""
}

// CheckCommand refuses a Worker's command that holds a marker, which it could
// write to a file or send as a key.
func (m *Manager) CheckCommand(ctx context.Context, workerID, command string) error {
	w, err := m.loadPresent(workerID)
	if err != nil {
		return err
	}
	if marker := strayMarker(ctx, w, command); marker != "" {
		return fmt.Errorf("the command was not run: %s only stands for a value that you cannot see; "+
			"read the value from its variable or file, or copy its lines with a command such as sed or git mv", marker)
	}
	return nil
}

// checkForMarkers refuses commits whose files have a marker in place of a value.
func checkForMarkers(ctx context.Context, g git, w *worker, tip string) error {
	const marker = `\[redacted:[A-Za-z0-9_.-]+\]`
	changed, err := g.list(ctx, "diff-tree", "-r", "--name-only", "-z", "--text", "-G"+marker, "--diff-filter=d", w.Base, tip)
	if err != nil {
		return err
	}
	for _, name := range changed {
		text, err := g.text(ctx, "cat-file", "blob", tip+":"+name)
		if err != nil {
			return err
		}
		if stray := strayMarker(ctx, w, text); stray != "" {
			return fmt.Errorf("the work was not handed back, because %s has %s, which only stands for a value that you cannot see. "+
				"Restore those lines from git, or have the code read the value from the environment, and report again", name, stray)
		}
	}
	return ctx.Err()
}
