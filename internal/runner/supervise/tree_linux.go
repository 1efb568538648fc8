package supervise

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans says that every process of a job stays the supervisor's
// descendant, whatever it does to detach itself.
const adoptsOrphans = true

func becomeReaper() error {
	showAs("earshot-job")
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// showAs names this process, which ps and top otherwise show as "exe".
func showAs(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// commandAttributes keeps the command from going on without its supervisor, and
// its `kill 0` from reaching the supervisor.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func processTable() []process {
	entries, _ := os.ReadDir("/proc")
	var table []process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if err != nil {
			continue
		}
		// The fields follow the program's name, which may hold anything.
		fields := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p := process{pid: pid}
		var state string
		var group int
		if _, err := fmt.Sscan(fields, &state, &p.parent, &group, &p.session); err == nil && state != "Z" {
			table = append(table, p)
		}
	}
	return table
}

func hasVariable(pid int, variable string) bool {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return slices.Contains(strings.Split(string(environ), "\x00"), variable)
}
