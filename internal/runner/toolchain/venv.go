package toolchain

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/secret/keyfile"
)

// activateScript does for a layer what a virtualenv's own does. That one may hold the user's variables.
const activateScript = "export VIRTUAL_ENV=%s\nexport PATH=\"$VIRTUAL_ENV/bin:$PATH\"\ndeactivate() { unset VIRTUAL_ENV; }\n"

const sitePackages = "lib/*/site-packages"

// activeEnvironment returns the virtualenv or conda environment that is active, or "".
// Conda's base, which has conda itself, is active for most of its users and belongs to no project.
func (s *Set) activeEnvironment() string {
	if dir := s.vars["VIRTUAL_ENV"]; filepath.IsAbs(dir) && exists(dir, "pyvenv.cfg") {
		return filepath.Clean(dir)
	}
	onPath := s.path()
	i := slices.IndexFunc(onPath, func(dir string) bool { return exists(dir, "python3") })
	if i < 0 {
		return ""
	}
	if dir := filepath.Dir(onPath[i]); exists(dir, "pyvenv.cfg") || dir == s.vars["CONDA_PREFIX"] && !exists(dir, "condabin") {
		return dir
	}
	return ""
}

// adaptPython activates a layer in place of the user's environment, which a job cannot
// write and whose editable installs lead to the user's folder. A layer is a virtualenv
// that sees the user's packages, and leads to the job's own tree.
func (s *Set) adaptPython(job Job, env map[string]string) error {
	own := s.activeEnvironment()
	real, _ := filepath.EvalSymlinks(own) // with none, it is "."
	if own == "" || job.Source == "" || within(job.Tree, real+"/") {
		return nil
	}
	s.layering.Lock()
	defer s.layering.Unlock()
	parent, dir := job.Private, fmt.Sprintf("venv-%.4x", sha256.Sum256([]byte(own+venvSettings(own))))
	// Tools and Makefiles look for a project's own environment in its usual place.
	if place, ok := strings.CutPrefix(real, job.Source+"/"); ok && exists(job.Tree, filepath.Dir(place)) &&
		(!exists(job.Tree, place) || exists(job.Tree, place, "pyvenv.cfg")) {
		parent, dir = job.Tree, place
	}
	root, err := os.OpenRoot(parent)
	if err != nil {
		return err
	}
	defer root.Close()
	l := layer{jobFolder: &jobFolder{root, dir}, own: own, source: job.Source, toTree: pathsTo(job, own, real)}
	// One with no stamp is a job's own work.
	stamp := lastInstall(own)
	if stored, err := keyfile.Load(l.path(stampFile), maxSettings); !l.has("pyvenv.cfg") || err == nil && string(stored) != stamp {
		if err := errors.Join(l.build(), l.write(stampFile, stamp, 0o600)); err != nil {
			return fmt.Errorf("lay a virtualenv over %s: %w", own, err)
		}
	}
	env["VIRTUAL_ENV"], env["PATH"] = l.path(""), l.path("bin")+string(filepath.ListSeparator)+env["PATH"]
	return nil
}

func venvSettings(dir string) string {
	text, _ := keyfile.Load(filepath.Join("/", dir, "pyvenv.cfg"), maxSettings) // conda's has none
	return string(text)
}

// lastInstall returns a text that changes when a package is added to an environment.
func lastInstall(dir string) (stamp string) {
	for _, site := range matching(dir, sitePackages) {
		if info, err := os.Stat(site); err == nil {
			stamp += info.ModTime().UTC().String()
		}
	}
	return stamp
}

// pathsTo returns what turns the paths into the user's folder, in a text, into those
// of the job's tree. Those into the environment itself stay, as the tree has no such files.
func pathsTo(job Job, own, real string) func(string) string {
	spellings := regexp.QuoteMeta(job.Source)
	// The environment's own path shows if the user comes to the folder through a symlink.
	if other, ok := strings.CutSuffix(own, strings.TrimPrefix(real, job.Source)); ok && other != "" && within(job.Source, real) {
		spellings += "|" + regexp.QuoteMeta(other)
	}
	return func(text string) string {
		paths := regexp.MustCompile(`(?m)(^|['"\s=])(` + regexp.QuoteMeta(own) + "|" + regexp.QuoteMeta(real) + "|" + spellings + `)($|[/'"\r])`)
		return paths.ReplaceAllStringFunc(text, func(found string) string {
			if match := paths.FindStringSubmatch(found); match[2] != own && match[2] != real {
				return match[1] + job.Tree + match[3]
			}
			return found
		})
	}
}

type layer struct {
	*jobFolder
	// own and source are the user's environment and folder. Jobs in place can write there, so files reads nothing beyond its root.
	own, source string
	files       fs.FS
	toTree      func(string) string
}

// add writes a file, unless a job has installed its own.
func (l layer) add(name, text string, mode os.FileMode) error {
	if l.has(name) {
		return nil
	}
	return l.write(name, text, mode)
}

func (l layer) build() error {
	root, err := os.OpenRoot(l.own)
	if err != nil {
		return err
	}
	defer root.Close()
	l.files = root.FS()
	sites, _ := fs.Glob(l.files, sitePackages) // the pattern is well formed
	err = errors.Join(l.add(".gitignore", "*\n", 0o600), l.addPrograms())
	for _, site := range sites {
		err = errors.Join(err, l.addPackages(site))
	}
	if err != nil {
		return err
	}
	settings := l.read("pyvenv.cfg")
	if settings == "" { // conda's has none
		settings = "home = " + filepath.Join(l.own, "bin") + "\ninclude-system-site-packages = false\n"
	}
	return l.add("pyvenv.cfg", settings, 0o600)
}

// read returns a small regular file of the user's environment, or "".
func (l layer) read(name string) string {
	if info, err := fs.Lstat(l.files, name); err != nil || !info.Mode().IsRegular() || info.Size() > maxScript {
		return ""
	}
	text, _ := fs.ReadFile(l.files, name) // what the user cannot read does not work for them either
	return string(text)
}

// addPrograms copies the scripts that name the environment's Python, and links the rest.
func (l layer) addPrograms() error {
	entries, err := fs.ReadDir(l.files, "bin")
	python := filepath.Join(l.own, "bin", "python")
	for _, entry := range entries {
		name := path.Join("bin", entry.Name())
		if strings.Contains(strings.ToLower(entry.Name()), "activate") {
			continue
		}
		// A path that is long or has spaces is on the second line, for a shell to run.
		text := l.read(name)
		lines := strings.SplitAfterN(text, "\n", 3)
		i := slices.IndexFunc(lines[:min(len(lines), 2)], func(line string) bool { return strings.Contains(line, "/bin/python") })
		if !strings.HasPrefix(text, "#!") || i < 0 || strings.HasSuffix(name, ".sh") {
			err = errors.Join(err, l.link(name, filepath.Join(l.own, name)))
			continue
		}
		start := "#!/bin/sh\n'''exec' " + record.ShellQuoted(l.path("bin/python")) + ` "$0" "$@"` + "\n' '''\n"
		body := strings.TrimPrefix(strings.Join(lines[i+1:], ""), "' '''\n")
		err = errors.Join(err, l.add(name, start+l.toTree(body), 0o700))
	}
	activate := fmt.Sprintf(activateScript, record.ShellQuoted(l.path("")))
	return errors.Join(err, l.link("bin/python", python+"3"), l.add("bin/activate", activate, 0o600))
}

// addPackages puts the user's packages on the path, behind the layer's own. Python
// reads no .pth file in a folder that it comes to this way, so those are copied.
func (l layer) addPackages(site string) error {
	own := filepath.Join(l.own, site)
	err := l.add(path.Join(site, "00-packages.pth"), own+"\n", 0o600)
	for _, pattern := range []string{"*.pth", "*.egg-link", "*editable*.py", "_*.py"} {
		names, _ := fs.Glob(l.files, path.Join(site, pattern)) // the patterns are well formed
		for _, name := range names {
			text := l.read(name)
			if path.Ext(name) == ".pth" {
				text = absolute(own, text)
			}
			if moved := l.toTree(text); moved != text || path.Ext(name) == ".pth" {
				err = errors.Join(err, l.add(name, moved, 0o600))
			}
			if path.Ext(name) == ".egg-link" {
				err = errors.Join(err, l.addEggInfo(site, text))
			}
		}
	}
	return err
}

// absolute completes the relative paths of a .pth file.
func absolute(site, text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "import") && !strings.ContainsAny(line[:1], "#/") {
			lines[i] = filepath.Join(site, line)
		}
	}
	return strings.Join(lines, "\n")
}

// addEggInfo copies what console scripts need of a project that was installed the
// old way. It lies in the user's folder, where git ignores it, so no clone has it.
func (l layer) addEggInfo(site, eggLink string) error {
	dir, _, _ := strings.Cut(eggLink, "\n")
	inSource, err := filepath.Rel(l.source, dir)
	if err != nil || l.toTree(dir) == dir {
		return nil
	}
	source, err := os.OpenRoot(l.source)
	if err != nil {
		return err
	}
	defer source.Close()
	l.files = source.FS()
	for _, file := range []string{"PKG-INFO", "entry_points.txt", "top_level.txt"} {
		names, _ := fs.Glob(l.files, path.Join(inSource, "*.egg-info", file)) // a malformed one matches nothing
		for _, name := range names {
			err = errors.Join(err, l.add(path.Join(site, path.Base(path.Dir(name)), file), l.read(name), 0o600))
		}
	}
	return err
}
