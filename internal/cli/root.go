// Package cli is the earshot command. Each file has one command, or one family
// of them, which [rootCommand] lists.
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

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:     "earshot",
		Short:   "An always-on agent that keeps listening, forgets nothing and never sees your keys",
		Version: version.String(),
		Example: "  earshot demo\n  earshot up --workspace ~/my-repo\n  earshot send \"fix the failing tests\"",

		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().String("data", "", "the data `folder` (default $EARSHOT_DATA, or earshot in your own data folder)")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			refuseUnknown(cmd)
			root.AddCommand(cmd)
		}
	}
	group("Run Earshot:", demoCommand(), hubCommand(), initCommand(), runnerCommand(), upCommand())
	group("Work with it:", approveCommand(), denyCommand(), chatCommand(), consoleCommand(), diffCommand(), applyCommand(), jobsCommand(),
		lessonsCommand(),
		mcpCommand(), notesCommand(), previewCommand(), recallCommand(), schedulesCommand(), watchesCommand(), searchCommand(), sendCommand(),
		statusCommand(), stopCommand(), listCommand(), digestCommand())
	group("Keys and protection:", hostsCommand(), auditCommand(), brokerCommand(), doctorCommand(), execCommand(), redactCommand(),
		secretsCommand())
	group("Look after it:", backupCommand(), restoreCommand(), costCommand(), evalCommand(), forgetCommand(), gateCommand(), githubCommand(),
		pauseCommand(), resumeCommand(), reloadCommand(), runnersCommand(), serviceCommand(), slackCommand(), tokensCommand(),
		versionCommand(), workspacesCommand())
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
