package supervise

import (
	"bytes"
	"errors"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans is false: a detached process is found by the job's mark.
const adoptsOrphans = false

func keep(string) error { return errors.ErrUnsupported }

func becomeReaper() error { return nil }

// commandAttributes keeps the command's `kill 0` from reaching the supervisor.
func commandAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func processTable() []process {
	const zombie = 5
	rows, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	var table []process
	for _, row := range rows {
		pid := int(row.Proc.P_pid)
		if session, err := unix.Getsid(pid); err == nil && pid > 0 && row.Proc.P_stat != zombie {
			table = append(table, process{pid, int(row.Eproc.Ppid), session})
		}
	}
	return table
}

func hasVariable(pid int, variable string) bool {
	arguments, _ := unix.SysctlRaw("kern.procargs2", pid)
	return bytes.Contains(arguments, []byte("\x00"+variable+"\x00"))
}
