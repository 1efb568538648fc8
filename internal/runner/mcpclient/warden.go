package mcpclient

import (
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// wardenScript waits for its input to close, which only this process's death does.
const wardenScript = `read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

// postWarden has a process group ended even if this process is killed. A server
// that hangs would never notice that its own input has closed.
func postWarden(group int) (dismiss func(), err error) {
	warden := exec.Command("/bin/sh", "-c", wardenScript, "earshot-mcp-warden", strconv.Itoa(group))
	warden.Dir, warden.Env, warden.SysProcAttr = "/", []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setsid: true}
	// The command keeps the pipe open until Wait.
	if _, err = warden.StdinPipe(); err == nil {
		err = warden.Start()
	}
	if err != nil {
		return func() {}, fmt.Errorf("could not be watched over: %w", err)
	}
	return func() {
		_ = warden.Process.Kill() // It may have been killed by someone else.
		_ = warden.Wait()
	}, nil
}
