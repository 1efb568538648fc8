package datadir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// Annex is a link to the folder that holds new clones, if the data folder's own path is not [Plain].
// A link in the other direction would not do, as programs ask the system for their working folder's real path.
const Annex = "runner/annex"

// OpenAnnex returns the real path of the annex, or "" if there is none. It makes one if that is wanted.
func (d Dir) OpenAnnex(wanted bool) (string, error) {
	dir, err := os.Readlink(d.Path(Annex))
	fresh := err != nil
	if fresh && !wanted {
		return "", nil
	} else if fresh {
		dir = filepath.Join(annexes(), strings.ToLower(rand.Text()[:8]))
	}
	if err := makeOwn(filepath.Dir(dir)); err != nil {
		return "", err
	}
	if err = makeOwn(dir); err == nil && fresh {
		err = os.Symlink(dir, d.Path(Annex))
	}
	real, unresolved := filepath.EvalSymlinks(dir)
	if err := errors.Join(err, unresolved); err != nil {
		return "", err
	}
	return real, nil
}

// annexes returns a plain place that outlasts a reboot.
func annexes() string {
	if home, err := filepath.EvalSymlinks(os.Getenv("HOME")); err == nil && filepath.IsAbs(home) && Plain(home) {
		if dir := filepath.Join(home, ".earshot-clones"); makeOwn(dir) == nil {
			return dir
		}
	}
	return usersFolder("/var/tmp")
}
