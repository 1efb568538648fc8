package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/runner/git"
	"earshot/internal/runner/guidance"
)

func (m *Manager) library(repo guidance.Tree) guidance.Library {
	return guidance.Library{Repo: repo, Home: os.Getenv("HOME"), Hidden: m.hiddenPaths()}
}

// Skill implements [link.Guiding].
func (m *Manager) Skill(ctx context.Context, req link.SkillRequest) (link.Guide, error) {
	s, leave, err := m.begin(ctx, req.Fence)
	if err != nil {
		return link.Guide{}, err
	}
	defer leave()
	if s.Removed {
		return link.Guide{}, errRemoved
	}
	skills := slices.DeleteFunc(m.library(s.cloneTree()).Skills(), func(e guidance.Entry) bool { return !e.ForModel })
	skill, found := guidance.Find(skills, strings.TrimPrefix(strings.TrimSpace(req.Name), "/"))
	if !found {
		var names []string
		for _, skill := range skills {
			names = append(names, skill.Name)
		}
		known := cmp.Or(strings.Join(names, ", "), "none")
		return link.Guide{}, fmt.Errorf("there is no skill %.64q for you to load; the skills are: %s", req.Name, known)
	}
	loaded, err := skill.Load(nil)
	if err != nil {
		return loaded, err
	}
	notice, err := s.install(skill)
	if notice != "" {
		loaded.Text += "\n[" + notice + "]"
	}
	return loaded, m.orFull(err)
}

func (s *session) install(skill guidance.Entry) (notice string, err error) {
	private, err := os.OpenRoot(s.place.Private)
	if err != nil {
		return "", err
	}
	defer private.Close()
	home, err := private.OpenRoot(homeFolder + "/.")
	if err != nil {
		return "", err
	}
	defer home.Close()
	return skill.Install(home)
}

// installInvoked gives the Worker the files of those skills that a person has told it to follow.
func (s *session) installInvoked() {
	if len(s.Invoked) == 0 {
		return
	}
	commands := s.m.library(s.m.usersTree(s.Top, s.Prefix)).Commands()
	for _, name := range s.Invoked {
		if command, found := guidance.Find(commands, name); found {
			notice, err := s.install(command)
			if err != nil {
				notice = fmt.Sprintf("The files of /%s could not be copied: %v.", name, err)
			}
			s.notice("%s", notice)
		}
	}
}

// commands reads the user's own folder, so what a person types is never a stranger's text.
func (m *Manager) commands(ctx context.Context, workspace string) ([]guidance.Entry, error) {
	source, err := m.Source(workspace)
	if err != nil {
		return nil, err
	}
	top, prefix, err := git.Locate(ctx, source.Path)
	if err != nil {
		return nil, err
	}
	tree := m.usersTree(cmp.Or(top, source.Path), prefix)
	// A command can import only what a clone would have, or what lies beside it.
	hidden := tree.Closed
	tree.Closed = func(name string) bool {
		return hidden(name) || !guidance.IsSetUp(name) && len(ignoredBy(ctx, git.In(tree.Dir), []string{name})) > 0
	}
	return m.library(tree).Commands(), nil
}

// Commands implements [link.Guiding].
func (m *Manager) Commands(ctx context.Context, workspace string) ([]link.Command, error) {
	entries, err := m.commands(ctx, workspace)
	commands := make([]link.Command, len(entries))
	for i, entry := range entries {
		commands[i] = entry.Command
	}
	slices.SortFunc(commands, func(a, b link.Command) int { return strings.Compare(a.Name, b.Name) })
	return commands, err
}

// Expand implements [link.Guiding].
func (m *Manager) Expand(ctx context.Context, req link.ExpandRequest) (string, error) {
	commands, err := m.commands(ctx, req.Workspace)
	command, found := guidance.Find(commands, req.Name)
	if !found {
		return "", err
	}
	loaded, err := command.Load(&req.Arguments)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("[/%s stands for this, from %s:]\n\n%s", command.Name, loaded.Path, loaded.Text)
	if req.Worker == "" || !command.InHome() {
		return text, nil
	}
	s, leave, err := m.visit(ctx, req.Worker)
	if err != nil {
		return "", err
	}
	defer leave()
	if s.Invoked = added(s.Invoked, command.Name); !s.Removed {
		s.installInvoked()
	}
	return strings.TrimSpace(text + "\n" + s.noticed()), m.orFull(m.save(s.worker))
}
