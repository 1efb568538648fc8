package supervise

import (
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"earshot/internal/runner/sandbox"
)

// A process is one row of the machine's process table.
type process struct{ pid, parent, session int }

// withDescendants returns the live processes that are chosen, and all their descendants.
// It never includes the caller.
func withDescendants(table []process, chosen func(process) bool) []int {
	children := map[int][]int{}
	var queue []int
	for _, p := range table {
		children[p.parent] = append(children[p.parent], p.pid)
		if chosen(p) {
			queue = append(queue, p.pid)
		}
	}
	seen := map[int]bool{os.Getpid(): true}
	var pids []int
	for ; len(queue) > 0; queue = queue[1:] {
		if pid := queue[0]; !seen[pid] {
			seen[pid] = true
			pids = append(pids, pid)
			queue = append(queue, children[pid]...)
		}
	}
	return pids
}

// jobProcesses returns the processes of the calling supervisor's job.
func jobProcesses(mark string) []int {
	self := os.Getpid()
	return withDescendants(processTable(), func(p process) bool {
		return p.parent == self || p.session == self || !adoptsOrphans && hasVariable(p.pid, markVariable+"="+mark)
	})
}

// byGroup names each process once. Those in the group are named by it, which also
// reaches a child forked since the listing.
func byGroup(pids []int, group int) []int {
	return append(slices.DeleteFunc(pids, func(pid int) bool {
		own, _ := syscall.Getpgid(pid)
		return own == group
	}), -group)
}

// killTagged ends what is left of a machine whose keeper has died, or of one job in it.
func killTagged(tag sandbox.Tag) {
	if tag == 0 {
		return
	}
	killAll(func() []int {
		return withDescendants(processTable(), func(p process) bool {
			own := sandbox.TagOf(p.pid)
			return own == tag || own.Machine() == tag
		})
	})
}

func signalAll(pids []int, signals ...syscall.Signal) {
	for _, signal := range signals {
		for _, pid := range pids {
			_ = syscall.Kill(pid, signal) // it may have just ended
		}
	}
}

// killAll kills until find finds nothing, which catches children forked in
// between. It gives up on what cannot be killed, such as another user's process.
func killAll(find func() []int) {
	for pause := time.Millisecond; pause < 2*time.Second; pause *= 2 {
		pids := find()
		if len(pids) == 0 {
			return
		}
		signalAll(pids, syscall.SIGKILL)
		time.Sleep(pause)
	}
}

// killLeftovers ends the processes of a job whose supervisor died: those with
// its mark, and those that share a session with one. The supervisor's own
// session is given only while its number cannot have been reused; else it is 0.
func killLeftovers(mark string, session int) {
	if mark == "" {
		return
	}
	own, _ := unix.Getsid(0)
	killAll(func() []int {
		table := processTable()
		sessions := map[int]bool{session: true}
		for _, p := range table {
			if hasVariable(p.pid, markVariable+"="+mark) {
				sessions[p.session] = true
			}
		}
		return withDescendants(table, func(p process) bool { return p.session > 1 && p.session != own && sessions[p.session] })
	})
}
