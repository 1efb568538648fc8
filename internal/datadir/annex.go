package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
)

// Annex is a link to the folder that holds new clones, if the data folder's own path is not [Plain].
// A link in the other direction would not do, as programs ask the system for their working folder's real path.
const Annex = "runner/annex"

// annexOwner is the file in an annex that names its data folder.
const annexOwner = "data-folder"

// Annexes returns the folder in which each annex is made, or "" for a user with no home.
// No temporary folder can stand in: files that the system cleared from a clone would be delivered as deletions.
func Annexes() string {
	if home, err := filepath.EvalSymlinks(os.Getenv("HOME")); err == nil && filepath.IsAbs(home) {
		return filepath.Join(home, ".earshot-clones")
	}
	return ""
}

// OpenAnnex returns the real path of the annex, or "" if there is none.
// It makes one if jobs see their clones' real paths, and the folder's own is not plain.
func (d Dir) OpenAnnex(seen bool) (string, error) {
	link := d.Path(Annex)
	dir, err := os.Readlink(link)
	if err != nil {
		if !seen || Plain(string(d)) {
			return "", nil
		}
		if dir, err = newAnnex(link); err != nil {
			slog.Warn("clones lie in the data folder, whose path breaks scripts that do not quote it; choose a plain one with --data",
				"cause", err)
			return "", nil
		}
	}
	// Going on without it would take its clones for lost.
	if dir, err = d.claimAnnex(dir); err != nil {
		return "", fmt.Errorf("open the folder of clones: %w; mend that, or remove the link %s to go on without them", err, link)
	}
	return dir, nil
}

func newAnnex(link string) (string, error) {
	parent := Annexes()
	if parent == "" || !Plain(parent) {
		return "", errors.New("there is no home folder with a plain path")
	}
	dir := filepath.Join(parent, strings.ToLower(rand.Text()[:8]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return dir, os.Symlink(dir, link)
}

// claimAnnex keeps the annex to one data folder. A copy of that has the link too, and would prune the other's clones.
func (d Dir) claimAnnex(dir string) (string, error) {
	// The user may have deleted it, as they can any clone.
	if filepath.Dir(dir) == Annexes() {
		_ = os.MkdirAll(dir, 0o700) // the next step fails too
	}
	dir, err := filepath.EvalSymlinks(d.Path(Annex))
	if err != nil {
		return "", err
	}
	owner, err := Dir(dir).Read(annexOwner)
	if err != nil || sameFile(owner, string(d)) {
		return dir, err
	}
	if owner != "" && sameFile(Dir(owner).Path(Annex), dir) {
		return "", fmt.Errorf("%s is also used by the data folder %s, and two cannot share it", dir, owner)
	}
	return dir, errors.Join(makeOwn(dir), Dir(dir).Write(annexOwner, string(d)))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a) // a missing file is the same as no other
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
