package tools

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
)

// Making a tool panics at a bad schema or a missing description, so this finds both.
func TestEveryToolIsWellFormedAndEveryDescriptionIsUsed(t *testing.T) {
	set := Set{NamedJobs: []link.NamedJob{{Name: "named", Command: "make"}}, Servers: []string{"docs"}, Hosts: only(host{})}
	set.Workspace = &workspace.Workspace{}
	set.Guidance.Skills = []link.Command{{Name: "one"}}
	var described []string
	for _, tool := range set.All() {
		if !regexp.MustCompile(`^[a-z_]{1,64}$`).MatchString(tool.Name) || strings.Contains(tool.Description, "{{") {
			t.Errorf("%q has a bad name, or a placeholder left in %q", tool.Name, tool.Description)
		}
		described = append(described, tool.Name+".md")
	}
	slices.Sort(described)
	if files, err := fs.Glob(descriptions, "*"); !slices.Equal(files, described) {
		t.Errorf("the descriptions are %q (%v), and the tools have %q", files, err, described)
	}
}

func TestAToolThatCannotWorkIsNotOffered(t *testing.T) {
	for _, tool := range (&Set{Workspace: &workspace.Workspace{}}).All() {
		if slices.Contains([]string{"publish", "find_tools", "call_tool", "answer_job", "skill"}, tool.Name) {
			t.Errorf("%s is offered", tool.Name)
		}
	}
}
