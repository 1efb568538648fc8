package workspace

import (
	"context"
	"fmt"
	"slices"

	"earshot/internal/runner/git"
	"earshot/internal/runner/workspace/textfile"
)

// CheckCommand refuses a Worker's command that holds a marker, which it could
// write to a file or send as a key.
func CheckCommand(command string) error {
	if marker := textfile.AddedMarker("", command); marker != "" {
		return fmt.Errorf("the command was not run: %s", textfile.MarkerAdvice(marker))
	}
	return nil
}

// checkForMarkers refuses work whose files have a marker in place of a value. Only
// those that the Worker touched count, and markers that moved between them are text.
func checkForMarkers(ctx context.Context, g git.Repo, d delivery, touched map[string]bool) error {
	changed, err := g.List(ctx, "diff-tree", "-r", "--name-only", "-z", "--text", `-G\[redacted:[A-Za-z0-9_.-]+\]`, d.Base, d.Whole)
	if err != nil {
		return err
	}
	changed = slices.DeleteFunc(changed, func(name string) bool { return !touched[name] })
	var before, after string
	var gained []string
	for _, name := range changed {
		// A file that is new or gone has no text on one side.
		old, _ := g.Text(ctx, "cat-file", "blob", d.Base+":"+name)
		now, _ := g.Text(ctx, "cat-file", "blob", d.Whole+":"+name)
		if before, after = before+old, after+now; textfile.AddedMarker(old, now) != "" {
			gained = append(gained, name)
		}
	}
	if marker := textfile.AddedMarker(before, after); marker != "" {
		return fmt.Errorf("the work was not delivered, because of a marker in %s: %s. Then report again",
			some(gained), textfile.MarkerAdvice(marker))
	}
	return ctx.Err()
}
