package sandbox

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// TagOf returns a process's tag. One that has none gets that of no machine.
func TagOf(pid int) Tag {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) // it has ended, or is another user's
	return Tag(limit.Cur)
}

// Wear gives this process the tag, and so all that it starts from now on.
func (t Tag) Wear() error {
	if err := unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(t), Max: unix.RLIM_INFINITY}); err != nil {
		return fmt.Errorf("tag the job's processes: %w", err)
	}
	return nil
}
