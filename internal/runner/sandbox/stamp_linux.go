package sandbox

import (
	"fmt"
	"sync"

	"golang.org/x/sys/unix"
)

// stamp names the very file at path, and is empty if there is none. It has the
// time of birth because the number of a deleted file is soon used again.
func stamp(path string) string {
	var s unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &s) != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d:%d.%d", s.Dev_major, s.Dev_minor, s.Ino, s.Btime.Sec, s.Btime.Nsec)
}

// programStamp goes by size and time, since a build may be copied over another in place.
var programStamp = sync.OnceValue(func() string {
	var s unix.Stat_t
	_ = unix.Stat(runningProgram, &s) // without /proc no job starts
	return fmt.Sprintf("%d:%d:%d", s.Ino, s.Size, s.Mtim.Nano())
})
