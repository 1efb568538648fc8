package guidance

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/secret/keyfile"
)

// The limits of what is read at once.
const (
	maxGuide  = 16 << 10
	maxGuides = 64 << 10
	maxFiles  = 50
	// maxDepth is how many imports can lead to a file.
	maxDepth = 5
)

var guideNames = []string{"AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"}

// Guides returns the guides of some folders, each followed by what it imports. No
// file comes twice, and none whose path is among those known.
func (t Tree) Guides(folders, known []string) []link.Guide {
	g := gathering{Tree: t, seen: slices.Clone(known), room: maxGuides}
	for _, folder := range folders {
		var texts []string
		for _, name := range guideNames {
			// People keep one file as a copy of the other.
			if f, text, err := t.read(path.Join(folder, name)); err == nil && !slices.Contains(texts, strings.TrimSpace(text)) {
				texts = append(texts, strings.TrimSpace(text))
				g.add(f, text, 0)
			}
		}
	}
	return g.guides
}

// HasGuide reports whether a folder has one of its own.
func (t Tree) HasGuide(folder string) bool {
	return slices.ContainsFunc(guideNames, func(name string) bool {
		_, err := t.Resolve(path.Join(folder, name))
		return err == nil
	})
}

// GuidedFolder returns the folder that a file is a guide of, if it is one.
func GuidedFolder(name string) (string, bool) {
	if !slices.Contains(guideNames, path.Base(name)) {
		return "", false
	}
	folder := path.Dir(name)
	if path.Base(folder) == ".claude" {
		folder = path.Dir(folder)
	}
	return folder, !Foreign(folder)
}

// Foreign reports whether a folder's guides are not the project's: it is part of
// a package that was installed, or of a skill.
func Foreign(folder string) bool {
	return slices.ContainsFunc(strings.Split(folder, "/"), func(part string) bool {
		return part == ".claude" || part == ".agents" || keyfile.Foreign(part)
	})
}

// A gathering is the files that have been read so far.
type gathering struct {
	Tree
	guides []link.Guide
	seen   []string
	// room is the bytes that are left.
	room int
}

func (g *gathering) add(f file, text string, depth int) {
	shown := g.Path(f.name)
	if slices.Contains(g.seen, shown) {
		return
	}
	g.seen = append(g.seen, shown)
	text = g.redact(text)
	kept := record.Head(text, min(maxGuide, g.room))
	g.room -= len(kept)
	at := len(g.guides)
	g.guides = append(g.guides, link.Guide{Path: shown, Changed: f.changed})
	notes, bare := "", false
	// Only Markdown imports: an @ in code or settings means something else.
	if depth == 0 || strings.HasSuffix(f.name, ".md") {
		notes, bare = g.addImports(kept, depth, path.Dir(f.name))
	}
	switch {
	case kept != text:
		g.guides[at].Text = cut(text, len(kept), shown) + notes
	case !bare:
		g.guides[at].Text = kept + notes
	}
}

func cut(text string, limit int, path string) string {
	return record.Head(text, limit) + "\n[cut here; read " + path + " for the rest]"
}

// addImports adds the files that a text imports, from the first of the folders that has
// each. Notes names those that it could not. Bare says that the text has nothing else.
func (g *gathering) addImports(text string, depth int, folders ...string) (notes string, bare bool) {
	rest := text
	for i, m := range mentionsIn(text) {
		if i == maxMentions {
			return notes + fmt.Sprintf("\n[only the first %d imports were looked at]", maxMentions), false
		}
		f, imported, err := g.find(m, folders)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a person's handle, or a package
			continue
		case err != nil, slices.Contains(g.seen, g.Path(f.name)):
		case depth == maxDepth || len(g.guides) >= maxFiles:
			err = fmt.Errorf("imports end at %d deep and at %d files; read it if you need it", maxDepth, maxFiles)
		default:
			g.add(f, imported, depth+1)
		}
		if err != nil {
			notes += fmt.Sprintf("\n[@%s was not imported: %v]", record.Line(string(m), 100), err)
		}
		rest = strings.ReplaceAll(rest, "@"+string(m), "")
	}
	return notes, notes == "" && strings.TrimSpace(rest) == ""
}

func (g *gathering) find(m mention, folders []string) (f file, text string, err error) {
	for _, name := range m.names() {
		if strings.HasPrefix(name, "~/") || path.IsAbs(name) {
			// "@/lib" is how many projects name their own source folder.
			if path.Ext(m.trimmed()) == ".md" {
				return f, "", errOutside
			}
			break
		}
		for _, folder := range folders {
			f, text, err = g.read(path.Join(folder, name))
			// The system's own errors have a path of this machine in them.
			if _, unreadable := errors.AsType[*fs.PathError](err); !unreadable && !errors.Is(err, fs.ErrNotExist) {
				return f, text, err
			}
		}
	}
	return f, "", fs.ErrNotExist
}
