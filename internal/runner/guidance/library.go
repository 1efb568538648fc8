package guidance

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
)

const (
	// maxEntries is how many are read from one folder of skills or commands.
	maxEntries      = 300
	maxCommandDepth = 5
	maxDescription  = 1024

	skillFile     = "SKILL.md"
	commandFolder = ".claude/commands"
)

var skillFolders = []string{".agents/skills", ".claude/skills"}

// IsSetUp reports whether a path is that of a folder of skills or commands, or lies in one.
func IsSetUp(name string) bool {
	return slices.ContainsFunc(append(skillFolders, commandFolder), func(folder string) bool {
		return strings.Contains("/"+name+"/", "/"+folder+"/")
	})
}

// A Library is the skills and commands of a repository and of its user.
type Library struct {
	Repo Tree
	// Home is the user's home folder, and Hidden has the real paths that are kept from Workers.
	Home   string
	Hidden []string
}

// An Entry is a skill or a command.
type Entry struct {
	link.Command
	// ForModel says that a Worker may choose it, and ForPeople that it can be typed.
	ForModel, ForPeople bool

	tree    Tree
	file    string
	isSkill bool
}

// Skills returns those of the repository, nearest first, and then the user's. Of two with one name, the first counts.
func (l Library) Skills() []Entry { return distinct(slices.Concat(l.repoSkills(), l.homeSkills())) }

// Commands returns all that a person can type.
func (l Library) Commands() []Entry {
	entries := l.repoSkills()
	for _, folder := range slices.Backward(Above(l.Repo.Start)) {
		room := maxEntries
		entries = append(entries, l.Repo.commandsIn(path.Join(folder, commandFolder), nil, &room)...)
	}
	return slices.DeleteFunc(distinct(append(entries, l.homeSkills()...)), func(e Entry) bool { return !e.ForPeople })
}

// Find returns the entry that goes by a name.
func Find(entries []Entry, name string) (Entry, bool) {
	i := slices.IndexFunc(entries, func(e Entry) bool { return e.Answers(name) })
	if i < 0 {
		return Entry{}, false
	}
	return entries[i], true
}

// distinct also drops each alias that could mean something else.
func distinct(all []Entry) (entries []Entry) {
	uses := map[string]int{}
	for _, e := range all {
		if name := strings.ToLower(e.Name); uses[name] == 0 {
			entries, uses[name] = append(entries, e), 1
		}
	}
	for _, e := range entries {
		uses[strings.ToLower(e.Alias)]++
	}
	for i, e := range entries {
		if uses[strings.ToLower(e.Alias)] > 1 {
			entries[i].Alias = ""
		}
	}
	return entries
}

func (l Library) repoSkills() (skills []Entry) {
	for _, folder := range slices.Backward(Above(l.Repo.Start)) {
		for _, shelf := range skillFolders {
			real, entries := l.Repo.list(path.Join(folder, shelf))
			for _, entry := range entries[:min(len(entries), maxEntries)] {
				skills = append(skills, l.Repo.skill(path.Join(real, entry.Name(), skillFile), entry.Name())...)
			}
		}
	}
	return skills
}

// homeSkills makes each skill's real folder a tree of its own, so that a link to it opens nothing else.
func (l Library) homeSkills() (skills []Entry) {
	home, err := filepath.EvalSymlinks(l.Home)
	if err != nil || !filepath.IsAbs(home) {
		return nil
	}
	for _, shelf := range skillFolders {
		real, err := filepath.EvalSymlinks(filepath.Join(home, shelf))
		if err != nil {
			continue
		}
		_, entries := Folder(real, nil, nil).list(".")
		for _, entry := range entries[:min(len(entries), maxEntries)] {
			file, err := filepath.EvalSymlinks(filepath.Join(real, entry.Name(), skillFile))
			if err != nil {
				continue
			}
			dir, base := filepath.Dir(file), filepath.Base(file)
			// A file that is linked in from among others brings none of them along.
			alone := base != skillFile || holds(dir, home)
			tree := Folder(dir, l.Repo.Scrubber, func(name string) bool {
				return alone && name != base && name != "." || slices.ContainsFunc(l.Hidden, func(hidden string) bool {
					return holds(hidden, filepath.Join(dir, name)) && !holds(hidden, home)
				})
			})
			tree.copyAt = path.Join(shelf, entry.Name())
			skills = append(skills, tree.skill(base, entry.Name())...)
		}
	}
	return skills
}

func holds(dir, name string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(dir, "/")+"/")
}

// skill returns the one in a file, or none.
func (t Tree) skill(name, folder string) []Entry {
	f, text, err := t.read(name)
	values, _ := splitFront(text)
	if err != nil || values["description"] == "" {
		return nil
	}
	e := t.entry(f, values, values["name"], folder)
	e.isSkill, e.ForModel = true, !values.says("disable-model-invocation", true)
	if e.Name == "" {
		return nil
	}
	return []Entry{e}
}

// commandsIn names a file in a sub-folder as "folder:file", and by its own name too.
func (t Tree) commandsIn(folder string, above []string, room *int) (commands []Entry) {
	real, entries := t.list(folder)
	for _, entry := range entries {
		if *room--; *room < 0 {
			break
		}
		own, isCommand := strings.CutSuffix(entry.Name(), ".md")
		name, parts := path.Join(real, entry.Name()), append(slices.Clip(above), own)
		if !isCommand {
			if len(above) < maxCommandDepth {
				commands = append(commands, t.commandsIn(name, parts, room)...)
			}
			continue
		}
		f, text, err := t.read(name)
		values, body := splitFront(text)
		e := t.entry(f, values, strings.Join(parts, ":"), own)
		if err != nil || e.Name == "" || strings.TrimSpace(body) == "" {
			continue
		}
		if e.Description == "" {
			first, _, _ := strings.Cut(strings.TrimLeft(t.redact(body), "# \t\n"), "\n")
			e.Description = record.Line(first, maxDescription)
		}
		commands = append(commands, e)
	}
	return commands
}

// entry goes by its alias if its name cannot be typed.
func (t Tree) entry(f file, values front, name, alias string) Entry {
	typeable := func(name string) string {
		if name = strings.Join(strings.Fields(name), "-"); !link.IsCommandName(name) || t.redact(name) != name {
			return ""
		}
		return name
	}
	return Entry{tree: t, file: f.name, ForPeople: !values.says("user-invocable", false), Command: link.Command{
		Name: cmp.Or(typeable(name), typeable(alias)), Alias: typeable(alias),
		Description: record.Line(t.redact(values["description"]), maxDescription), Hint: record.Line(t.redact(values["argument-hint"]), 80),
	}}
}
