package sandbox

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// adoptOrphans keeps every descendant in this process's tree, daemons included.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// waitAndSweep waits for child, ends every other descendant, and returns the
// child's exit code.
func waitAndSweep(child int) int {
	var status unix.WaitStatus
	for {
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if pid == child {
			break
		}
		if errors.Is(err, unix.ECHILD) {
			return exitSetup
		}
	}
	// A killed child's own children become ours, for the next round.
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			break
		}
		if pid == 0 {
			killChildren()
			time.Sleep(time.Millisecond)
		}
	}
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// killChildren is safe from reused IDs, since only this process reaps them.
func killChildren() {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && procNumber(pid, "status", "PPid", 10) == os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended meanwhile
		}
	}
}

// procNumber returns a "name: number" field of a file under /proc/pid, or -1.
func procNumber(pid int, file, name string, base int) int {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/" + file)
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	field, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseInt(strings.TrimSpace(field), base, 0)
	if err != nil {
		return -1
	}
	return int(n)
}
