package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

// maxScript is the largest file that is taken for one that a person wrote.
const maxScript = 256 << 10

// stubScript tells whoever runs or reads a hidden script why it does nothing.
const stubScript = "#!/bin/sh\necho \"Earshot hides $0, because it holds a secret.\" >&2; exit 126\n"

// A script is a file among the user's programs, as it was last read.
type script struct {
	stamp keyfile.Stamp
	// by is the scrubber that judged it, or nil if none could find anything.
	by   *redact.Scrubber
	mask string // empty if it holds no secret
}

// Masks returns the files under the readable paths that hold the user's secrets,
// with the text to show in place of each: scripts in the home folder that have a
// password or a key, and the variables that an environment stores.
func (s *Set) Masks(readable []string, scrubber *redact.Scrubber) map[string]string {
	masks, home, onPath := map[string]string{}, s.vars["HOME"], s.path()
	f := &finder{}
	f.home, _ = filepath.EvalSymlinks(home) // without one, nothing lies in it
	for _, path := range readable {
		var files []string
		switch base := filepath.Base(path); {
		case base == "conda-meta":
			masks[filepath.Join(path, "state")] = "{}\n"
		case !slices.Contains(onPath, path) || strings.Contains(path, "/node_modules/"):
		case f.isInstallation(filepath.Dir(path)):
			files = matching(path, "activate*", "postactivate", "*.sh")
		case within(home, path) || within(f.home, path):
			files = matching(path, "*", "*/*", "*/*/*")
		}
		for _, file := range files {
			if mask := s.maskOf(file, scrubber); mask != "" {
				masks[file] = mask
			}
		}
	}
	return masks
}

func within(dir, path string) bool { return dir != "" && strings.HasPrefix(path, dir+"/") }

func matching(dir string, patterns ...string) (paths []string) {
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func (s *Set) maskOf(path string, scrubber *redact.Scrubber) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxScript {
		return ""
	}
	now := script{stamp: keyfile.StampOf(info), by: scrubber}
	if stored, ok := s.scripts.Load(path); ok {
		if last := stored.(script); last.stamp.Same(now.stamp) && (last.by == nil || last.by == scrubber) {
			return last.mask
		}
	}
	data, _ := keyfile.Load(path, maxScript) // what the user cannot read, a job cannot either
	switch name := filepath.Join(filepath.Base(filepath.Dir(path)), filepath.Base(path)); {
	case keyfile.IsBinary(keyfile.Decode(data)) && !keyfile.Closed(name):
		now.by = nil
	case !keyfile.ScriptHolds(name, data, scrubber):
	case strings.Contains(filepath.Base(path), "activate"):
		now.mask = keyfile.Without(name, data, scrubber) + "\n" // the environment must still work
	default:
		now.mask = stubScript
	}
	s.scripts.Store(path, now)
	return now.mask
}
