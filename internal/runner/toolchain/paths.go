package toolchain

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// managers keep toolchains under a root, which each finds in HOME unless its variable is set.
var managers = map[string]string{
	"PYENV_ROOT": ".pyenv", "RBENV_ROOT": ".rbenv", "NODENV_ROOT": ".nodenv", "GOENV_ROOT": ".goenv",
	"ASDF_DATA_DIR": ".asdf", "MISE_DATA_DIR": ".local/share/mise",
}

// Only these parts of a root are opened. Credentials tend to lie beside them, as
// credentials.toml, .condarc, pip.conf or etc/npmrc.
var (
	managerParts = []string{
		"bin", "lib", "libexec", "shims", "plugins", "versions", "version", "installs", "pyenv.d", "rbenv.d", "nodenv.d",
	}
	installationParts = []string{
		"bin", "lib", "lib64", "libexec", "include", "share", "ssl", "conda-meta", "pyvenv.cfg", // Node, Python, conda
		"pkg", "src", "VERSION", "go.env", // Go
		"release", "jmods", "conf/security", "conf/logging", "boot", // Java, Maven and Gradle
	}
	// installationMarks tell an installation from a folder that merely has a bin.
	installationMarks = []string{"pyvenv.cfg", "conda-meta", "lib/node_modules", "lib/python*", "lib/ruby", "lib/*.jar", "pkg/tool"}
)

// Readable returns the paths that the programs on PATH need to read. It never
// includes the home folder or a tool's settings file.
func (s *Set) Readable(ctx context.Context) []string {
	golang := s.goEnv()
	f := s.installations(golang["GOROOT"])
	for _, path := range slices.Concat(s.setup(ctx).Readable, s.Certificates(ctx), s.goCachePaths(golang)) {
		f.add(path)
	}
	return slices.Sorted(maps.Keys(f.paths))
}

// A search is what was found behind PATH, which costs more than a short command does.
type search struct {
	finder
	// basis changes when a program is added to a folder of PATH, or taken from it.
	basis string
	at    time.Time
}

const keepSearch = time.Minute

// installations returns a finder that has the programs on PATH, and what lies behind them.
func (s *Set) installations(goRoot string) *finder {
	basis := goRoot
	for _, dir := range s.path() {
		if info, err := os.Stat(dir); err == nil {
			basis += fmt.Sprint(dir, info.ModTime().UnixNano())
		}
	}
	last := s.searched.Load()
	if last == nil || last.basis != basis || time.Since(last.at) > keepSearch {
		last = &search{finder{paths: map[string]bool{}}, basis, time.Now()}
		last.home, _ = filepath.EvalSymlinks(s.vars["HOME"]) // without one there is none to keep out
		for _, dir := range s.path() {
			last.addPrograms(dir)
		}
		for _, root := range s.managerRoots() {
			last.addParts(root, managerParts)
		}
		for _, root := range []string{goRoot, s.vars["JAVA_HOME"], s.vars["VIRTUAL_ENV"]} {
			last.addParts(root, installationParts)
		}
		s.searched.Store(last)
	}
	return &finder{last.home, maps.Clone(last.paths)}
}

// managerRoots returns the roots of the installed managers, by variable.
func (s *Set) managerRoots() map[string]string {
	roots := map[string]string{}
	for variable, underHome := range managers {
		if root := cmp.Or(s.vars[variable], filepath.Join(s.vars["HOME"], underHome)); filepath.IsAbs(root) && exists(root) {
			roots[variable] = root
		}
	}
	return roots
}

type finder struct {
	home  string
	paths map[string]bool
}

// add reports whether path is new, exists, and does not hold the home folder.
func (f *finder) add(path string) bool {
	if f.paths[path] || !filepath.IsAbs(path) {
		return false
	}
	real, err := filepath.EvalSymlinks(path)
	if err != nil || real == "/" || strings.HasPrefix(f.home+"/", real+"/") {
		return false
	}
	f.paths[path] = true
	return true
}

func (f *finder) addParts(root string, parts []string) {
	for _, part := range parts {
		f.add(filepath.Join(root, part))
	}
}

// addPrograms adds a folder of programs, the installation that it belongs to, and
// the installations that its symlinks lead into, as pipx and Homebrew make them.
func (f *finder) addPrograms(dir string) {
	if isSystem(dir) || !f.add(dir) {
		return
	}
	if root := filepath.Dir(dir); f.isInstallation(root) {
		f.addParts(root, installationParts)
	}
	// Jobs can write to a project's own folders, so links there prove nothing.
	if inProject(dir, f.home) {
		return
	}
	entries, _ := os.ReadDir(dir) // what the user cannot list, they cannot run
	for _, entry := range entries {
		if entry.Type()&fs.ModeSymlink != 0 {
			f.addLinked(filepath.Join(dir, entry.Name()))
		}
	}
}

func (f *finder) addLinked(link string) {
	target, err := filepath.EvalSymlinks(link)
	if err != nil || isSystem(target) {
		return
	}
	if info, err := os.Stat(target); err != nil || info.IsDir() || info.Mode()&0o111 == 0 {
		return
	}
	if before, _, ok := strings.Cut(target, "/node_modules/"); ok {
		f.add(before + "/node_modules")
	} else if dir := filepath.Dir(target); filepath.Base(dir) == "bin" && f.isInstallation(filepath.Dir(dir)) {
		f.addPrograms(dir)
	}
	f.add(link) // with each link on its way
}

func (f *finder) isInstallation(root string) bool {
	// These two have a bin and a lib, but also hold private data.
	if real, _ := filepath.EvalSymlinks(root); real == f.home || filepath.Base(root) == ".local" {
		return false
	}
	return slices.ContainsFunc(installationMarks, func(mark string) bool {
		matches, _ := fs.Glob(os.DirFS(root), mark) // the patterns are well formed
		return len(matches) > 0
	})
}

// inProject reports whether dir is a virtualenv's or npm's folder of programs in a
// git work tree other than the home folder.
func inProject(dir, home string) bool {
	project := filepath.Dir(filepath.Dir(dir))
	return project != home && exists(project, ".git") && (filepath.Base(dir) == ".bin" || exists(dir, "..", "pyvenv.cfg"))
}

// isSystem reports whether every sandbox can read path anyway. /usr/local/bin is
// not counted, as its links often lead elsewhere.
func isSystem(path string) bool {
	return slices.ContainsFunc([]string{"/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/share/", "/bin/", "/sbin/"},
		func(prefix string) bool { return strings.HasPrefix(path+"/", prefix) })
}
