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
	sweep()
	return exitCode(status)
}

func exitCode(status unix.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}

// sweep ends every descendant. A killed child's own children become ours, for the next round.
func sweep() {
	for {
		pid, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid == 0 {
			killChildren()
			time.Sleep(time.Millisecond)
		}
	}
}

// killChildren is safe from reused IDs, since only this process reaps them.
func killChildren() {
	for _, pid := range processes() {
		if procNumber(pid, "status", "PPid", 10) == os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have ended meanwhile
		}
	}
}

func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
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
