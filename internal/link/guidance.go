package link

import (
	"context"
	"strings"
	"unicode"

	"earshot/internal/lazy"
)

// Guiding is the part of a [Runner] that reads skills and commands.
type Guiding interface {
	// Skill returns the text of one in the Worker's [Guidance], and puts its files where the Worker's jobs find them.
	Skill(ctx context.Context, req SkillRequest) (Guide, error)
	// Commands lists what a person can type in a workspace, as its files are now.
	Commands(ctx context.Context, workspace string) ([]Command, error)
	// Expand returns the text of one of those, or nothing if there is none of that name.
	Expand(ctx context.Context, req ExpandRequest) (string, error)
}

// Guidance is what a Worker is told of the user's set-up at its start. It never changes.
type Guidance struct {
	// Guides are those of the workspace's folder and of any above it, outermost first.
	Guides []Guide `json:"guides,omitempty"`
	// Folders has the other folders that have one, nearest first.
	Folders []string `json:"folders,omitempty"`
	// Skills has those that the Worker may choose.
	Skills []Command `json:"skills,omitempty"`
}

// FirstGuides returns those that a Worker has from its start, whichever release stored them.
func (c Checkout) FirstGuides() []Guide {
	if c.Instructions != "" {
		return []Guide{{Path: c.InstructionsFile, Text: c.Instructions}}
	}
	return c.Guidance.Guides
}

// A Guide is an AGENTS.md or the like, a file that one imports, or a skill.
type Guide struct {
	// Path is the Worker's name for the file, with every link followed.
	Path string `json:"path"`
	// Text is redacted. It is empty if the file has nothing to add.
	Text string `json:"text,omitempty"`
	// Changed says that the file is newer than the clone.
	Changed bool `json:"changed,omitempty"`
}

// A Command is a skill, or a file in .claude/commands.
type Command struct {
	Name string `json:"name"`
	// Alias is the name of its own file or folder, if that differs and means nothing else.
	Alias       string `json:"alias,omitempty"`
	Description string `json:"description"`
	// Hint shows the arguments that it takes.
	Hint string `json:"hint,omitempty"`
}

// Answers reports whether it goes by a name.
func (c Command) Answers(name string) bool {
	return name != "" && (strings.EqualFold(c.Name, name) || strings.EqualFold(c.Alias, name))
}

// A SkillRequest names a skill.
type SkillRequest struct {
	Fence
	Name string `json:"name"`
}

// An ExpandRequest is a command as a person typed it.
type ExpandRequest struct {
	Workspace string `json:"workspace"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	// Worker, if set, is to carry it out, and is given a skill's files.
	Worker string `json:"worker,omitempty"`
}

var commandName = lazy.Regexp(`^[\pL\pN_][\pL\pM\pN_.:+-]{0,127}$`)

// IsCommandName reports whether a name can be typed after a slash.
func IsCommandName(name string) bool { return commandName().MatchString(name) }

// ParseCommand splits a message of the form "/name arguments". The name is empty for any other.
func ParseCommand(message string) (name, arguments string) {
	name, slashed := strings.CutPrefix(message, "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name, arguments = name[:end], name[end:]
	}
	if !slashed || !IsCommandName(name) {
		return "", ""
	}
	return name, strings.TrimSpace(arguments)
}

func (r Remote) Skill(ctx context.Context, req SkillRequest) (Guide, error) {
	return ask[Guide](ctx, r, "Skill", req)
}

func (r Remote) Commands(ctx context.Context, workspace string) ([]Command, error) {
	return ask[[]Command](ctx, r, "Commands", workspace)
}

func (r Remote) Expand(ctx context.Context, req ExpandRequest) (string, error) {
	return ask[string](ctx, r, "Expand", req)
}
