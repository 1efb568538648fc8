package datadir

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// Annex is a link to the folder that holds new clones, if the data folder's own path is not [Plain].
// A link in the other direction would not do, as programs ask the system for their working folder's real path.
const Annex = "runner/annex"

// OpenAnnex returns the real path of the annex, or "" if there is none. It makes one if that is wanted.
func (d Dir) OpenAnnex(wanted bool) (string, error) {
	link := d.Path(Annex)
	if dir, err := os.Readlink(link); err == nil {
		// Going on without it would take its clones for lost.
		if err := makeAnnex(dir); err != nil {
			return "", fmt.Errorf("open the folder of clones: %w; restore it, or remove the link %s to go on without them", err, link)
		}
		return filepath.EvalSymlinks(dir)
	} else if !wanted {
		return "", nil
	}
	dir := filepath.Join(annexes(), strings.ToLower(rand.Text()[:8]))
	err := makeAnnex(dir)
	if err == nil {
		err = os.Symlink(dir, link)
	}
	if err != nil {
		slog.Warn("clones lie in the data folder, whose path breaks scripts that do not quote it; choose a plain one with --data", "error", err)
		return "", nil
	}
	return filepath.EvalSymlinks(dir)
}

func makeAnnex(dir string) error {
	if err := makeOwn(filepath.Dir(dir)); err != nil {
		return err
	}
	return makeOwn(dir)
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
