package workspace

import (
	"context"
	"fmt"

	"earshot/internal/redact"
)

// addedMarker returns a marker that a text has more often after a change. Those
// that it had, as a manual or a test may, are mere text.
func addedMarker(before, after string) string {
	had := map[string]int{}
	for _, marker := range redact.Markers(before) {
		had[marker]++
	}
	for _, marker := range redact.Markers(after) {
		if had[marker]--; had[marker] < 0 {
			return marker
		}
	}
	return ""
}

func markerAdvice(marker string) string {
	return marker + " only stands for a value that you cannot see; have the code read the value from the environment, " +
		"or move its lines with a command such as sed or git mv"
}

// CheckCommand refuses a Worker's command that holds a marker, which it could
// write to a file or send as a key.
func (m *Manager) CheckCommand(ctx context.Context, workerID, command string) error {
	if marker := addedMarker("", command); marker != "" {
		return fmt.Errorf("the command was not run: %s", markerAdvice(marker))
	}
	if w, err := m.loadPresent(workerID); err != nil || !w.Checkout.InPlace {
		return err
	}
	unlock, err := m.lock(ctx, workerID)
	if err != nil {
		return err
	}
	defer unlock()
	w, err := m.loadPresent(workerID)
	if err != nil {
		return err
	}
	return m.noteAuthored(ctx, w, "command.conf", command)
}

// checkForMarkers refuses commits whose files have a marker in place of a value.
// Markers that only moved from one file to another are text.
func checkForMarkers(ctx context.Context, g git, w *worker, tip string) error {
	changed, err := g.list(ctx, "diff-tree", "-r", "--name-only", "-z", "--text", `-G\[redacted:[A-Za-z0-9_.-]+\]`, w.Base, tip)
	if err != nil {
		return err
	}
	var before, after string
	var gained []string
	for _, name := range changed {
		// A file that is new or gone has no text on one side.
		old, _ := g.text(ctx, "cat-file", "blob", w.Base+":"+name)
		now, _ := g.text(ctx, "cat-file", "blob", tip+":"+name)
		if before, after = before+old, after+now; addedMarker(old, now) != "" {
			gained = append(gained, name)
		}
	}
	if marker := addedMarker(before, after); marker != "" {
		return fmt.Errorf("the work was not delivered, because of a marker in %s: %s. Then report again", some(gained), markerAdvice(marker))
	}
	return ctx.Err()
}
