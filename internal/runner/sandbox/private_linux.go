package sandbox

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// keepWalk bounds what the kernel cannot report, such as a change on a file server.
const keepWalk = time.Minute

// settings is the last walk of the settings folders, which takes longer than a short command.
var settings struct {
	sync.Mutex
	closed []string
	// roots tells when a folder itself is made or replaced. Until is zero if a change could be missed.
	roots string
	until time.Time
}

var settingsWatch = sync.OnceValues(func() (int, error) { return unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) })

// watchedPrivatePaths is [PrivatePaths] that walks again only when something has changed.
func watchedPrivatePaths() []string {
	watch, err := settingsWatch()
	if err != nil {
		return PrivatePaths()
	}
	settings.Lock()
	defer settings.Unlock()
	roots := ""
	for _, dir := range settingsPaths {
		roots += stamp(dir) + " "
	}
	if drain(watch) || roots != settings.roots || time.Now().After(settings.until) {
		settings.roots, settings.until = roots, time.Now().Add(keepWalk)
		settings.closed = closedSettings(func(dir string) {
			if _, err := unix.InotifyAddWatch(watch, dir, unix.IN_ATTRIB|unix.IN_CREATE|unix.IN_DELETE|unix.IN_MOVE); err != nil {
				settings.until = time.Time{}
			}
		})
	}
	return append(usersPaths(), settings.closed...)
}

// drain reports whether there were events.
func drain(watch int) (changed bool) {
	for events := make([]byte, 4096); ; changed = true {
		if n, _ := unix.Read(watch, events); n <= 0 {
			return changed
		}
	}
}
