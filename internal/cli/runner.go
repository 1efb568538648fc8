package cli

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/hub/runners"
	"earshot/internal/link/wire"
)

func runnerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runner --hub URL",
		Short:   "Work on this machine's code, with its keys, for a hub elsewhere",
		Example: "  EARSHOT_RUNNER_TOKEN=… earshot runner --hub https://earshot.example.com --workspace ~/my-repo",
		Args:    cobra.NoArgs,
	}
	var options app.Options
	var hubs wire.Options
	cmd.Flags().StringSliceVar(&hubs.Hubs, "hub", nil, "the hub's `URL`; repeat it for more hubs of one database")
	cmd.Flags().StringVar(&hubs.CAFile, "ca-file", "", "trust only the authorities in this PEM `file`")
	cmd.Flags().StringVar(&options.Workspace, "workspace", "", "the `folder` to work on (default the current one)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if hubs.Token = strings.TrimSpace(os.Getenv("EARSHOT_RUNNER_TOKEN")); hubs.Token == "" {
			return errors.New("set EARSHOT_RUNNER_TOKEN; the hub's owner makes one with `earshot tokens create NAME --scope runner`")
		}
		return nil
	}
	return withOptions(cmd, &options, func([]string) error { return app.RunRunner(cmd.Context(), options, hubs) })
}

func runnersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runners", Short: "List the runners that the hub knows", Args: cobra.NoArgs}
	cmd.Example = "  earshot runners\n  earshot runners forget old-laptop"
	showAll(cmd, "/runners", func(all []runners.Runner) {
		rows := [][]string{{"NAME", "STATE", "PRIORITY", "WORKSPACES"}}
		for _, runner := range all {
			state := "connected"
			if !runner.Connected {
				state = "away since " + runner.Seen.Local().Format(time.DateTime)
			}
			var names []string
			for _, workspace := range runner.Workspaces {
				names = append(names, workspace.Name)
			}
			rows = append(rows, []string{runner.Name, state, strconv.Itoa(runner.Priority), strings.Join(names, ", ")})
		}
		table(cmd, rows)
	})
	cmd.AddCommand(&cobra.Command{
		Use:   "forget NAME",
		Short: "Free the name of a runner that is gone for good, and end its jobs",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := call[struct{}](cmd, "DELETE /runners/{id}", nil); err != nil {
				return err
			}
			say(cmd, "Forgot the runner %s.", args[0])
			return nil
		},
	})
	return cmd
}
