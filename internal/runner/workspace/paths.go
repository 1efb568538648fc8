package workspace

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"earshot/internal/runner/sandbox"
)

const maxLinks = 40

// paths knows the names by which a Worker's jobs call its folders, since models copy those from the output of commands.
type paths struct {
	Place
	// prefix is where in the clone relative paths begin.
	prefix string
	// aliases are tried in order. One with no folder is a place that is not the Worker's.
	aliases []alias
}

type alias struct{ name, folder string }

func (m *Manager) pathsOf(w *worker) paths {
	p := paths{Place: m.placeOf(w), prefix: w.Prefix}
	_ = p.makeFolders() // one that is missing fails where it is opened
	p.aliases = []alias{{"$TMPDIR", tmpFolder}, {"${TMPDIR}", tmpFolder}, {"~", homeFolder}, {"$HOME", homeFolder}, {"${HOME}", homeFolder}}
	for _, private := range p.names() {
		for _, folder := range []string{treeFolder, tmpFolder, homeFolder} {
			p.aliases = append(p.aliases, alias{path.Join(private, folder), folder})
		}
	}
	// The data folder and the user's own may lie under /tmp, and a path in them means no temporary file.
	for _, other := range append(p.names(), m.DataDir, m.Annex, w.Top) {
		if strings.HasPrefix(other, "/tmp/") {
			p.aliases = append(p.aliases, alias{name: other})
		}
	}
	p.aliases = append(p.aliases, alias{"/tmp", tmpFolder})
	return p
}

// names returns the paths by which jobs may know the private folder.
func (p Place) names() []string { return append(sandbox.ShortNames(p.Private), p.Private) }

// relative takes the tree's path, under each of its names, off those in a job's output.
func (p Place) relative(output string) string {
	for _, private := range p.names() {
		output = strings.ReplaceAll(output, path.Join(private, treeFolder)+"/", "")
	}
	return output
}

// locate returns the folder that a path begins in, if it is the Worker's, and the rest of the path.
func (p paths) locate(name string) (folder, rest string) {
	for _, a := range p.aliases {
		if within(a.name, name) {
			return a.folder, name[len(a.name):]
		}
	}
	if path.IsAbs(name) {
		return "", ""
	}
	return treeFolder, p.prefix + "/" + name
}

// resolve follows the links in a path, so that rules about names apply to the
// real file. The root, not this, is what makes an escape impossible.
func (p paths) resolve(root *os.Root, folder, name string) (string, error) {
	resolved, links := ".", 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if !filepath.IsLocal(next) {
			return "", errOutside
		}
		target, err := root.Readlink(next)
		if err != nil {
			resolved = next
			continue
		}
		if path.IsAbs(target) {
			var in string
			if in, target = p.locate(target); in != folder {
				return "", errOutside
			}
			resolved = "."
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved, nil
}
