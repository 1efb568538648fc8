package sandbox

import (
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const initInside = "/.earshot-init"

// bubblewrap returns the command that starts this program in new namespaces. There is
// no --new-session, which would cut an interactive command off from its terminal;
// the seccomp filter denies typing into the terminal instead.
func bubblewrap(p *Plan, control *os.File) (*exec.Cmd, error) {
	cmd := exec.Command(p.Tool,
		"--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
		"--cap-drop", "ALL", "--die-with-parent", "--as-pid-1",
		"--proc", "/proc", "--dev", "/dev")
	cmd.ExtraFiles = []*os.File{control}
	add := func(args ...string) { cmd.Args = append(cmd.Args, args...) }
	if p.DisableUserns {
		add("--disable-userns")
	}

	v, at := p.View, p.mountPoint
	if !p.Shared {
		add("--tmpfs", "/tmp")
	} else if mounts, err := shareTmp(p); err != nil {
		return nil, fmt.Errorf("prepare /tmp: %w", err)
	} else {
		add(mounts...)
	}

	program := initInside
	if isRunning(p.Self) {
		add("--ro-bind", p.Self, initInside)
	} else {
		// A file that was replaced or deleted cannot be mounted.
		file, err := os.Open(runningProgram)
		if err != nil {
			return nil, err
		}
		program = "/proc/self/fd/" + strconv.Itoa(controlFD+len(cmd.ExtraFiles))
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
	}

	for _, dir := range v.pinned() {
		v.Rules[dir] = writable // a mount point cannot be renamed
	}
	sealed := []string{"/"}
	for _, path := range v.paths() {
		info, err := os.Stat(path)
		switch {
		case v.Rules[path] == writable:
			add("--bind", path, at(path))
		case err != nil, slices.Contains(v.Sockets, path):
		case v.Rules[path] == readable:
			add("--ro-bind", path, at(path))
		case info.IsDir():
			add("--tmpfs", at(path))
			sealed = append(sealed, at(path))
		default:
			// A regular file, since some programs refuse /dev/null in its place.
			file, err := memoryFile(v.Masks[path])
			if err != nil {
				return nil, err
			}
			add("--perms", fmt.Sprintf("%04o", info.Mode().Perm()), "--ro-bind-data", strconv.Itoa(controlFD+len(cmd.ExtraFiles)), at(path))
			cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		}
	}
	// Either mount keeps the folder from being swapped for a link; see shareTmp.
	if p.Shared {
		add("--bind", p.Tmp, at(p.Tmp))
	} else if p.Tmp != "" {
		add("--tmpfs", at(p.Tmp))
	}
	if p.moves() {
		add("--symlink", mountedName, p.Private)
	} else if p.Private != "" {
		add("--symlink", p.Private, mountedName)
	}
	for _, path := range v.Sockets {
		if v.around(path) == hidden {
			add("--ro-bind-try", path, at(path))
		}
	}
	for _, link := range slices.Sorted(maps.Keys(v.Links)) {
		if v.around(link) == hidden && (!p.Shared || filepath.Dir(link) != "/tmp") {
			add("--symlink", v.Links[link], at(link))
		}
	}
	for _, path := range sealed {
		add("--remount-ro", path)
	}
	add("--", program)
	return cmd, nil
}

func isRunning(path string) bool {
	running, _ := os.Stat(runningProgram)
	named, err := os.Stat(path)
	return err == nil && os.SameFile(running, named)
}

func memoryFile(text string) (*os.File, error) {
	fd, err := unix.MemfdCreate("mask", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "mask")
	if _, err := file.WriteString(text); err != nil {
		return nil, err
	}
	_, err = file.Seek(0, io.SeekStart)
	return file, err
}
