package sandbox

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// PrivatePaths returns what no job may see, whatever its policy.
func PrivatePaths() []string { return append(usersPaths(), closedSettings(func(string) {})...) }

// usersPaths returns the user's home folders and sockets.
func usersPaths() []string {
	paths := []string{"/var/run/docker.sock", "/run/dbus", "/etc/environment"}
	homes := []string{os.Getenv("HOME")}
	if account, err := user.Current(); err == nil {
		homes = append(homes, account.HomeDir)
	}
	for _, home := range homes {
		// Some service accounts have a system folder as their home.
		if home != "/bin" && home != "/sbin" && home != "/usr/sbin" {
			paths = append(paths, home)
		}
	}
	for _, name := range strings.Fields("SSH_AUTH_SOCK XDG_RUNTIME_DIR GNUPGHOME DOCKER_HOST CONTAINER_HOST DBUS_SESSION_BUS_ADDRESS") {
		value := os.Getenv(name)
		if rest, ok := strings.CutPrefix(value, "unix:path="); ok {
			value, _, _ = strings.Cut(rest, ",")
		}
		paths = append(paths, strings.TrimPrefix(value, "unix://"))
	}
	return paths
}

// closedSettings calls enter with each folder before it reads that.
func closedSettings(enter func(dir string)) (paths []string) {
	for _, dir := range settingsPaths {
		paths = append(paths, notPublic(dir, enter)...)
	}
	return paths
}

// notPublic returns what lies under dir and is closed to other users. Root owns
// such files, and so could read them even with no capabilities.
func notPublic(dir string, enter func(string)) []string {
	var paths []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil // what Earshot cannot read, its jobs cannot either
		}
		if info, err := entry.Info(); err == nil && info.Mode().Perm()&0o004 == 0 {
			// One that is closed to Earshot too needs no rule, and a daemon may often write it anew.
			if !denied(path, unix.R_OK) || entry.IsDir() && !denied(path, unix.X_OK) {
				paths = append(paths, path)
			}
			return skip(entry)
		}
		if entry.IsDir() {
			enter(path)
		}
		return nil
	})
	return paths
}

func denied(path string, use uint32) bool { return os.IsPermission(unix.Access(path, use)) }
