package mcpclient

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// killScript waits for its input to close, which only this process's death does.
const killScript = `read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

// killAtExit has a process group ended even if this process is killed. A server
// that hangs would never notice that its own input has closed.
func killAtExit(group int) (spare func(), err error) {
	killer := exec.Command("/bin/sh", "-c", killScript, "earshot-mcp-killer", strconv.Itoa(group))
	killer.Dir, killer.Env, killer.SysProcAttr = "/", []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setsid: true}
	// The command keeps the pipe open until Wait.
	if _, err := killer.StdinPipe(); err != nil {
		return func() {}, fmt.Errorf("could not be watched over: %w", err)
	}
	if err := killer.Start(); err != nil {
		return func() {}, fmt.Errorf("could not be watched over: %w", err)
	}
	return func() {
		_ = killer.Process.Kill() // It may have been killed by someone else.
		_ = killer.Wait()
	}, nil
}
