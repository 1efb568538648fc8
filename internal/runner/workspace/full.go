package workspace

import (
	"errors"
	"slices"
	"strings"
	"syscall"

	"earshot/internal/link"
)

// leastRoom is less than any clone needs to be of use.
const leastRoom = 256 << 10

// orFull gives [link.ErrFull] in place of an error that is due to a lack of room.
// Git does not always name that cause, so call this before clearing up after it.
// It goes by the error's words too, so it must not be given those of a remote.
func (m *Manager) orFull(err error) error {
	if err == nil || errors.Is(err, link.ErrStale) {
		return err
	}
	full := slices.ContainsFunc(m.privateRoots(), lacksRoom)
	for _, cause := range []string{syscall.ENOSPC.Error(), syscall.EDQUOT.Error(), "out of diskspace", "disk is full"} {
		full = full || strings.Contains(strings.ToLower(err.Error()), cause)
	}
	if full {
		return link.ErrFull
	}
	return err
}

func lacksRoom(dir string) bool {
	var disk syscall.Statfs_t
	return syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < leastRoom
}
