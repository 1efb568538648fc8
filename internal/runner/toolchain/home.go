package toolchain

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

// A Job says where a command runs.
type Job struct {
	// Private is the folder that [Set.Env] was given.
	Private string
	// Tree is a copy of the user's folder Source, or that folder itself. A command that works on no code has no Source.
	Tree, Source string
}

// stampFile names the settings that a home folder was given. While they stay the
// same, what a job changes in those files lasts.
const stampFile = ".earshot-settings"

// Adapt completes a job's environment once the broker's variables are in it, and puts
// the tools' settings in its home folder. No secret that scrubber knows gets there.
// Of two values for one name, the later counts.
func (s *Set) Adapt(ctx context.Context, job Job, environ []string, scrubber *redact.Scrubber) ([]string, error) {
	root, err := os.OpenRoot(job.Private)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	env, home := byName(environ), &jobFolder{root, cacheFolders["HOME"]}
	// Yarn's later versions read no other variables for a proxy.
	env["YARN_HTTPS_PROXY"], env["YARN_HTTP_PROXY"] = env["HTTPS_PROXY"], env["HTTP_PROXY"]
	// A job can put something in the way, and must then be able to run the command that removes it.
	if err := errors.Join(s.furnish(ctx, home, scrubber), adaptJava(home, env), adaptWget(home, env), s.adaptPython(job, env)); err != nil {
		slog.Warn("a job lacks some of its tools' settings", "error", err)
	}
	return append(environ, pairs(env)...), nil
}

// adaptWget serves mvnw among others. With GnuTLS, wget takes its certificates from no variable.
func adaptWget(home *jobFolder, env map[string]string) error {
	bundle := env["SSL_CERT_FILE"]
	if bundle == "" {
		return nil
	}
	settings := ".wget/" + filepath.Base(bundle) + ".rc"
	env["SYSTEM_WGETRC"] = home.path(settings)
	return home.ensure(settings, func() string { return "ca_certificate = " + bundle + "\n" })
}

func (s *Set) furnish(ctx context.Context, home *jobFolder, scrubber *redact.Scrubber) (err error) {
	all := s.setup(ctx)
	// asdf and mise look for their default versions in HOME.
	all.Files[".tool-versions"] = s.settings(s.folder("HOME", ""), ".tool-versions")
	stamp := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, all.Files)))
	stored, _ := keyfile.Load(home.path(stampFile), maxSettings) // a new home has none
	for name, text := range all.Files {
		switch {
		case text == "" && len(stored) > 0 && string(stored) != stamp:
			_ = home.root.Remove(filepath.Join(home.dir, name)) // there may never have been one
		case text != "" && (string(stored) != stamp || !home.has(name)):
			text, _ = scrubber.String(text)
			err = errors.Join(err, home.write(name, text, 0o600))
		}
	}
	for name, target := range all.Links {
		err = errors.Join(err, home.link(name, target))
	}
	if err != nil || string(stored) == stamp {
		return err
	}
	return home.write(stampFile, stamp, 0o600)
}

// A jobFolder is one that jobs can write, so no symlink is followed out of its root.
type jobFolder struct {
	root *os.Root
	dir  string
}

func (f *jobFolder) path(name string) string { return filepath.Join(f.root.Name(), f.dir, name) }

func (f *jobFolder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return err == nil
}

// write replaces a file in one step, as a running job may be reading it.
func (f *jobFolder) write(name, text string, mode os.FileMode) error {
	name = filepath.Join(f.dir, name)
	if err := f.root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	draft := name + "." + rand.Text()
	if err := errors.Join(f.root.WriteFile(draft, []byte(text), mode), f.root.Rename(draft, name)); err != nil {
		return errors.Join(err, f.root.Remove(draft))
	}
	return nil
}

// ensure writes a file that is missing.
func (f *jobFolder) ensure(name string, text func() string) error {
	if f.has(name) {
		return nil
	}
	return f.write(name, text(), 0o600)
}

// link makes a symlink that is missing.
func (f *jobFolder) link(name, target string) error {
	if f.has(name) {
		return nil
	}
	name = filepath.Join(f.dir, name)
	if err := errors.Join(f.root.MkdirAll(filepath.Dir(name), 0o700), f.root.Symlink(target, name)); !errors.Is(err, os.ErrExist) {
		return err
	}
	return nil
}
