// Package sandbox confines a command to a workspace, with the broker and the
// listed services as its only ways out.
//
// [Choose] picks a mechanism and proves it on this machine. [Sandbox.Wrap]
// turns a command into plain values that any copy of this program can execute, so a job
// needs nothing from the process that prepared it. A program that uses either
// must call [Reexec] first.
//
// On Linux the wrapped command is a launcher, which starts an init, which starts
// the command. Standard streams and the exit code pass through (128+n for
// signal n). TERM reaches the command once, whether it was sent to the launcher
// or to every process of the tree, and no process outlives the command.
//
// A [Machine] is a sandbox that stays, for the many commands of one Worker.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
)

// A Kind is a mechanism of confinement, spelled as in the sandbox setting.
type Kind string

// The kinds of sandbox.
const (
	Bubblewrap Kind = "bubblewrap"
	Landlock   Kind = "landlock"
	Seatbelt   Kind = "seatbelt"
	Off        Kind = "off"
)

// ErrUnavailable means that no sandbox passed the self-test.
var ErrUnavailable = errors.New("no working sandbox")

// ErrNoServer means that no process of a machine listens on a port.
var ErrNoServer = errors.New("none of its processes listens on that port")

// A Sandbox wraps commands. It is safe for concurrent use.
type Sandbox struct {
	kind       Kind
	self       string   // this program, which is also the launcher and the init
	tool       string   // bwrap or sandbox-exec
	abi        int      // Landlock's version
	passedOver []string // why a stronger kind is not in use
	// disableUserns says that bwrap has that option, which came with 0.8.
	disableUserns bool
}

// A Command is ready to execute: Argv[0] is an absolute path and Env is the
// whole environment. Env holds the job's values, so pass it by pipe only;
// variables added to it do not reach the job.
//
// Start it in a session of its own (Setsid), or in a process group of its own if it
// is to use the terminal, since a job can signal the group that it is in.
type Command struct {
	Argv []string
	Env  []string
	Dir  string
	// Notice, if set, names a restriction that would otherwise surprise whoever
	// runs the command.
	Notice string
	// Plan is set, in place of Argv and Env, for a command that is to run in a [Machine].
	Plan *Plan
}

// Choose returns the sandbox that setting names, or the strongest one that works
// for "" and "auto". Its self-test briefly uses a folder under stateDir.
func Choose(ctx context.Context, setting, stateDir string) (*Sandbox, error) {
	candidates := nativeKinds
	switch kind := Kind(setting); kind {
	case "", "auto":
	case Off:
		return &Sandbox{kind: Off}, nil
	case Bubblewrap, Landlock, Seatbelt:
		if !slices.Contains(nativeKinds, kind) {
			return nil, fmt.Errorf(`%w: this system has no %s; set sandbox = "auto"`, ErrUnavailable, kind)
		}
		candidates = []Kind{kind}
	default:
		return nil, fmt.Errorf(`sandbox = %q is unknown; use "auto", "bubblewrap", "landlock", "seatbelt" or "off"`, setting)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program, which starts the sandbox: %w", err)
	}
	var failures []string
	for _, kind := range candidates {
		s := &Sandbox{kind: kind, self: self, passedOver: failures}
		err := s.prove(ctx, stateDir)
		if err == nil {
			return s, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failures = append(failures, fmt.Sprintf("%s: %v. %s", kind, err, remedy(kind)))
	}
	return nil, fmt.Errorf("%w, so jobs are refused.\n%s\nTo run jobs unconfined, set sandbox = \"off\"",
		ErrUnavailable, strings.Join(failures, "\n"))
}

// Wrap returns the command that runs argv under policy, with env as its whole
// environment. A bare argv[0] is looked up in env's PATH. Wrap reads the state
// of the policy's paths, so call it anew for each run.
func (s *Sandbox) Wrap(policy Policy, argv, env []string) (Command, error) {
	if len(argv) == 0 {
		return Command{}, errors.New("there is no command to run")
	}
	p := &Plan{Version: planVersion, Kind: s.kind, Tool: s.tool, Self: s.self, ABI: s.abi, Tmp: policy.Tmp, Argv: argv, Env: env}
	p.Shared, p.Closed, p.View = policy.Shared && HasMachines(), policy.ClosedPorts, &view{Dir: policy.Dir}
	p.DisableUserns = s.disableUserns
	if s.kind != Off {
		if err := p.confine(policy); err != nil {
			return Command{}, err
		}
	}
	p.shorten(policy.Private)
	switch {
	case p.Shared:
		p.Shape, p.Env = shapeOf(p), p.withShortTmp()
		return Command{Dir: p.View.Dir, Plan: p}, nil
	case s.kind == Off:
		return Command{Argv: viaPath(argv), Env: append([]string{}, p.Env...), Dir: policy.Dir}, nil
	}
	return s.command(p)
}

// confine works out what the command may reach.
func (p *Plan) confine(policy Policy) error {
	routes, sockets, err := policy.waysOut()
	if err != nil {
		return err
	}
	p.Routes = routes
	if p.View, err = policy.view(p.Self, sockets); err != nil || p.Tmp == "" {
		return err
	}
	p.Tmp, err = realFolder(p.Tmp)
	return err
}

// withShortTmp returns the variables with /tmp as TMPDIR where the two are one folder, since a socket's path must be short.
func (p *Plan) withShortTmp() []string {
	env := slices.Clone(p.Env)
	i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "TMPDIR=") })
	if _, covered := p.View.Rules["/tmp"]; i >= 0 && p.Kind == Bubblewrap && !covered {
		env[i] = "TMPDIR=/tmp"
	}
	return env
}

// viaPath makes the job's own PATH, not its starter's, find the program.
func viaPath(argv []string) []string {
	return append([]string{"/usr/bin/env", "--"}, argv...)
}

// planVersion tells a launcher that the binary was replaced under a running Earshot.
const planVersion = 1

// A Plan is everything that it takes to run one confined command.
type Plan struct {
	Version    int
	Kind       Kind
	Tool, Self string
	ABI        int
	View       *view
	Routes     []route
	Closed     []int
	Argv, Env  []string
	Tmp        string
	Shared     bool
	// Shape is set if Shared is.
	Shape *Shape
	// Private is set if bubblewrap is to give that folder a short name.
	Private       string
	DisableUserns bool
}

// The first argument that makes this program a stage of the sandbox.
const (
	stageLaunch = "sandbox:launch"
	stageInit   = "sandbox:init"
	stageProbe  = "sandbox:probe"
	// stageResident is the init of a machine.
	stageResident = "sandbox:resident"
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
