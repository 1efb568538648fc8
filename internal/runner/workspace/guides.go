package workspace

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/runner/git"
	"earshot/internal/runner/guidance"
)

const (
	// maxGuided is how many folders with a guide are known at a Worker's start.
	maxGuided = 500
	// Ignored guides and skills are copied before a Worker can start, so there is little room for them.
	maxLocalFiles, maxLocalBytes = 2000, 20 << 20
)

func (s *session) cloneTree() guidance.Tree {
	return guidance.Tree{Dir: s.place.Tree, Open: s.place.openTree, Start: s.Prefix, Scrubber: s.m.Secrets.Scrubber(), Made: s.Made}
}

func (m *Manager) usersTree(top, prefix string) guidance.Tree {
	tree := guidance.Folder(top, m.Secrets.Scrubber(), func(name string) bool { return m.hidden(top, filepath.Join(top, name)) })
	tree.Start = prefix
	return tree
}

// ignoredBy returns those of some paths that a repository's rules ignore.
func ignoredBy(ctx context.Context, user git.Repo, names []string, options ...string) []string {
	if len(names) == 0 {
		return nil
	}
	ignored, _ := user.Paths(names).List(ctx, append([]string{"check-ignore", "-z", "--stdin"}, options...)...) // it fails if none is
	return ignored
}

// gatherGuidance notes which folders of a fresh clone have a guide, once it has those that the user has ignored.
func (s *session) gatherGuidance(ctx context.Context) error {
	files, err := s.fresh(s.place.Tree).List(ctx, "ls-files", "-z")
	if err != nil {
		return err
	}
	copied, err := s.copyIgnoredGuidance(ctx, foldersOf(append(files, path.Join(s.Prefix, "*"))))
	guided := map[string]bool{}
	for _, name := range slices.Concat(files, copied) {
		if folder, ok := guidance.GuidedFolder(name); ok && !within(folder, s.Prefix) && folder != "." {
			guided[folder] = true
		}
	}
	tree := s.cloneTree()
	distance := func(folder string) int { return strings.Count(tree.Path(folder), "/") }
	s.Guided = slices.SortedFunc(maps.Keys(guided), func(a, b string) int { return cmp.Or(distance(a)-distance(b), strings.Compare(a, b)) })
	s.Guided = s.Guided[:min(len(s.Guided), maxGuided)]
	return err
}

// copyIgnoredGuidance keeps the user's private guides and skills from a Worker on a stranger's code, which answers to the public.
func (s *session) copyIgnoredGuidance(ctx context.Context, folders []string) (copied []string, err error) {
	if s.Checkout.Outside {
		return nil, nil
	}
	clone, err := s.place.openTree()
	if err != nil {
		return nil, err
	}
	defer clone.Close()
	users := s.m.usersTree(s.Top, s.Prefix)
	if copied = ignoredBy(ctx, s.user, users.Local(folders, clone)); len(copied) == 0 {
		return nil, nil
	}
	local := guidance.Copy{From: users, To: clone, Files: maxLocalFiles, Bytes: maxLocalBytes}
	for _, name := range copied {
		if err := local.Add(name, name); err != nil {
			s.notice("%s could not be copied: %v.", name, err)
		}
	}
	s.notice("%s", local.Notice())
	s.Copied = append(s.Copied, copied...)
	return copied, writeFiles(clone, ".git", map[string]string{"info/exclude": s.excludes(ctx)})
}

// foldersOf returns all folders that hold some files, outermost first.
func foldersOf(files []string) []string {
	folders := map[string]bool{}
	for _, name := range files {
		for folder := path.Dir(name); !folders[folder]; folder = path.Dir(folder) {
			folders[folder] = true
		}
	}
	maps.DeleteFunc(folders, func(folder string, _ bool) bool { return guidance.Foreign(folder) })
	return slices.Sorted(maps.Keys(folders))
}

// readGuidance fixes what the Worker is told at its start.
func (s *session) readGuidance() {
	s.Made = time.Now()
	tree := s.cloneTree()
	told := link.Guidance{Guides: tree.Guides(guidance.Above(s.Prefix), nil)}
	for _, folder := range s.Guided {
		told.Folders = append(told.Folders, tree.Path(folder))
	}
	for _, skill := range s.m.library(tree).Skills() {
		if skill.ForModel {
			told.Skills = append(told.Skills, skill.Command)
		}
	}
	s.Checkout.Guidance = told
}

// guidesOver returns those of the folders above a call's file, but for those that the Worker was told at its start.
func (s *session) guidesOver(ctx context.Context, call *fileCall) []link.Guide {
	if call.folder != treeFolder || call.Op == link.GrepFiles {
		return nil
	}
	tree, name := s.cloneTree(), call.target
	var known []string
	for _, guide := range s.Checkout.FirstGuides() {
		known = append(known, guide.Path)
	}
	folders := slices.DeleteFunc(guidance.Above(path.Dir(name)), func(folder string) bool {
		return folder == "." || within(folder, s.Prefix) || guidance.Foreign(folder) || !tree.HasGuide(folder) ||
			!slices.Contains(s.Guided, folder) && len(ignoredBy(ctx, s.user, []string{folder + "/"}, "--no-index")) > 0
	})
	guides := tree.Guides(folders, known)
	if whole := call.Op == link.WriteFile || call.Op == link.ReadFile && call.Offset <= 1 && call.Lines == 0; whole {
		if i := slices.IndexFunc(guides, func(guide link.Guide) bool { return guide.Path == tree.Path(name) }); i >= 0 {
			guides[i].Text = "" // the Worker has it before its eyes
		}
	}
	return guides
}
