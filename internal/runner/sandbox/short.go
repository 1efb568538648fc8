package sandbox

import (
	"slices"
	"strings"

	"earshot/internal/datadir"
)

const (
	// mountedName is the short name of the private folder under bubblewrap.
	mountedName = "/earshot-job"
	// maxNamed leaves room for Chromium's socket in TMPDIR, which takes 45 of the 103 bytes that macOS allows.
	maxNamed = 54
	// maxWorking leaves room for a socket at the top of a clone.
	maxWorking = 80
)

// ShortNames returns the other paths by which commands may know a [Policy.Private].
func ShortNames(private string) []string { return []string{mountedName, datadir.ShortName(private)} }

// shorten gives the private folder a short, plain name if its own is neither, and puts that in the variables.
func (p *Plan) shorten(private string) {
	if datadir.Plain(private) && len(private) <= maxNamed {
		return
	}
	name := mountedName
	if p.Kind == Bubblewrap {
		p.Private = private
	} else {
		name = datadir.Shorten(private)
	}
	p.Env = slices.Clone(p.Env)
	for i, pair := range p.Env {
		p.Env[i] = strings.ReplaceAll(pair, private, name)
	}
}

// moves reports whether bubblewrap mounts the private folder at its short name, and leaves
// a link at its own. Only that changes the working folder. Otherwise the short name is the link.
func (p *Plan) moves() bool { return !datadir.Plain(p.Private) || len(p.Private) > maxWorking }

// mountPoint returns where bubblewrap shows a path.
func (p *Plan) mountPoint(path string) string {
	if p.moves() && strings.HasPrefix(path+"/", p.Private+"/") {
		return mountedName + path[len(p.Private):]
	}
	return path
}
