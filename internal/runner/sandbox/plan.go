package sandbox

import (
	"fmt"
	"os"
	"syscall"
)

// planVersion tells a launcher that the binary was replaced under a running Earshot.
const planVersion = 1

// A plan is everything that it takes to run one confined command.
type plan struct {
	Version    int
	Kind       Kind
	Tool, Self string
	ABI        int
	View       *view
	Routes     []route
	Closed     []int
	Argv, Env  []string
}

// The first argument that makes this program a stage of the sandbox.
const (
	stageLaunch = "sandbox:launch"
	stageInit   = "sandbox:init"
	stageProbe  = "sandbox:probe"
)

// exitSetup is the exit code when the sandbox fails before the command starts.
const exitSetup = 125

// Reexec runs a stage of the sandbox and exits, if this process was started as
// one. Otherwise it returns at once. Call it first in main and in TestMain.
func Reexec() {
	if len(os.Args) < 2 {
		return
	}
	stage := stages[os.Args[1]]
	if stage == nil {
		return
	}
	code, err := stage()
	if err != nil {
		fmt.Fprintln(os.Stderr, "earshot sandbox:", err)
	}
	syscall.Exit(code) // os.Exit would sleep for a second under the race detector
}
