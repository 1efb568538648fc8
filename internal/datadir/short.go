package datadir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
)

// Plain reports whether a path survives a Makefile, a script or a list of paths that does not quote it.
func Plain(path string) bool {
	return !strings.ContainsFunc(path, unicode.IsSpace) && !strings.ContainsAny(path, "\"'`\\$&;|<>()[]{}*?!#%:")
}

// ShortName returns the path of the link that [Shorten] makes for a folder.
func ShortName(dir string) string {
	return fmt.Sprintf("/tmp/earshot-%d/%.6x", os.Getuid(), sha256.Sum256([]byte(dir)))
}

// Shorten returns a short, plain link to a folder, or the folder itself if none can be
// made. The name is always the same, so what refers to it works again after a reboot.
// Call it before each use: once /tmp has been cleared, another user can take the name.
func Shorten(dir string) string {
	link := ShortName(dir)
	if makeOwn(filepath.Dir(link)) != nil {
		return dir
	}
	if os.Symlink(dir, link) == nil {
		dropDeadLinks(filepath.Dir(link))
	}
	if target, _ := os.Readlink(link); target != dir {
		return dir
	}
	return link
}

func dropDeadLinks(dir string) {
	entries, _ := os.ReadDir(dir) // they only take up room
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(dir, entry.Name())); errors.Is(err, fs.ErrNotExist) {
			os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// makeOwn makes a folder that is closed to other users, and refuses what one of them has put in its place.
func makeOwn(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return fmt.Errorf("%s is not a folder of this user's", dir)
	}
	return os.Chmod(dir, 0o700)
}
