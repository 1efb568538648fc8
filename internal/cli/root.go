// Package cli is the earshot command. Each file has one command, or one family
// of them, which [register] adds.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"earshot/internal/record"
	"earshot/internal/version"
)

// The groups in which the help lists commands.
const (
	groupRun   = "run"
	groupTalk  = "talk"
	groupKeys  = "keys"
	groupAdmin = "admin"
)

var commands []func() *cobra.Command

func init() {
	register(groupRun, demoCommand, hubCommand, initCommand, runnerCommand, upCommand)
	register(groupTalk, approveCommand, denyCommand, chatCommand, consoleCommand, diffCommand, applyCommand, jobsCommand,
		notesCommand, recallCommand, schedulesCommand, searchCommand, sendCommand, statusCommand, stopCommand)
	register(groupKeys, hostsCommand, auditCommand, brokerCommand, doctorCommand, execCommand, redactCommand, secretsCommand)
	register(groupAdmin, backupCommand, restoreCommand, costCommand, evalCommand, forgetCommand, gateCommand, pauseCommand,
		resumeCommand, runnersCommand, serviceCommand, tokensCommand, versionCommand)
}

// register adds commands to a group.
func register(group string, makers ...func() *cobra.Command) {
	for _, build := range makers {
		commands = append(commands, func() *cobra.Command {
			cmd := build()
			cmd.GroupID = group
			refuseUnknown(cmd)
			return cmd
		})
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "earshot",
		Short:   "An always-on agent that keeps listening, forgets nothing and never sees your keys",
		Version: version.String(),
		Example: "  earshot demo\n  earshot up --workspace ~/my-repo\n  earshot send \"fix the failing tests\"",

		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().String("data", "", "the data `folder` (default $EARSHOT_DATA, or earshot in your own data folder)")
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run Earshot:"},
		&cobra.Group{ID: groupTalk, Title: "Work with it:"},
		&cobra.Group{ID: groupKeys, Title: "Keys and protection:"},
		&cobra.Group{ID: groupAdmin, Title: "Look after it:"},
	)
	for _, build := range commands {
		root.AddCommand(build())
	}
	return root
}

// Exit codes, beside 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// An exitStatus ends the command with that code and no message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the command and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root, understood := rootCommand(), false
	root.SetArgs(args)
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	cmd, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		return exitInterrupted
	}
	fmt.Fprintln(os.Stderr, "earshot:", record.Printable(err.Error()))
	if !understood {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmp.Or(cmd, root).CommandPath())
		return exitUsage
	}
	return exitFailed
}
