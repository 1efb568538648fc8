package runner

import (
	"context"
	"fmt"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/workspace"
)

// What an approver is shown of a Worker's changes, in bytes: of each list, and of one name in it.
const (
	maxChangeList  = 400
	maxChangedName = 120
)

// A review is what an approver is told of the code that would get a real value.
type review struct {
	text string
	// files is the digest that the approval is bound to.
	files string
}

// reviewOf is empty for a job that gets no real value, or is no Worker's.
func (r *Runner) reviewOf(ctx context.Context, spec link.JobSpec) (review, error) {
	if spec.Worker == "" || spec.MCP != nil || len(r.options.Config.Jobs[spec.Name].Credentials) == 0 {
		return review{}, nil
	}
	changes, err := r.workspaces.Changes(ctx, spec.Worker)
	if err != nil {
		return review{}, fmt.Errorf("this job gets a real value, and the changed files could not be listed for its approver: %w", err)
	}
	return review{r.workspaces.Sanitize(describeChanges(changes)), changes.Digest}, nil
}

func describeChanges(c workspace.Changes) string {
	const unseen = " Not compared: ignored files such as installed packages, .git, and the Worker's home folder and caches."
	count := len(c.Modified) + len(c.Added) + len(c.Deleted)
	if count == 0 {
		return "The Worker has changed no files." + unseen
	}
	return fmt.Sprintf("THE WORKER HAS CHANGED FILES, %d in all.", count) +
		listFiles("Modified", c.Modified) + listFiles("Added", c.Added) + listFiles("Deleted", c.Deleted) + unseen
}

// listFiles quotes each name, since the Worker chose it.
func listFiles(heading string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	var shown []string
	for size := 0; size < maxChangeList && len(shown) < len(names); {
		name := fmt.Sprintf("%+q", names[len(shown)])
		if len(name) > maxChangedName {
			name = record.Head(name, maxChangedName) + `…"`
		}
		shown, size = append(shown, name), size+len(name)+len(", ")
	}
	list := strings.Join(shown, ", ")
	if more := len(names) - len(shown); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return " " + heading + ": " + list + "."
}
