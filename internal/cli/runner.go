package cli

import (
	"errors"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/client"
	"earshot/internal/hub/runners"
	"earshot/internal/link/wire"
	"earshot/internal/redact"
)

func runnerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "runner --hub URL",
		Short:   "Work on this machine's code, with its keys, for a hub elsewhere",
		Example: "  EARSHOT_RUNNER_TOKEN=… earshot runner --hub https://earshot.example.com --workspace ~/my-repo",
		Args:    cobra.NoArgs,
	}
	options := app.Options{Secrets: new(redact.Set)}
	var hubs wire.Options
	loadConfig := configFlag(cmd)
	cmd.Flags().StringSliceVar(&hubs.Hubs, "hub", nil, "the hub's `URL`; repeat it for more hubs of one database")
	cmd.Flags().StringVar(&hubs.CAFile, "ca-file", "", "trust only the authorities in this PEM `file`")
	cmd.Flags().StringVar(&options.Workspace, "workspace", "", "the `folder` to work on (default the current one)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if hubs.Token = strings.TrimSpace(os.Getenv("EARSHOT_RUNNER_TOKEN")); hubs.Token == "" {
			return errors.New("set EARSHOT_RUNNER_TOKEN; the hub's owner makes one with `earshot tokens create NAME --scope runner`")
		}
		if options.Config, err = loadConfig(); err != nil {
			return err
		}
		options.Data = dataDir(cmd)
		logTo(cmd.ErrOrStderr(), options.Secrets)
		return app.RunRunner(cmd.Context(), options, hubs)
	}
	return cmd
}

func runnersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "runners", Short: "List the runners that the hub knows", Args: cobra.NoArgs}
	cmd.Example = "  earshot runners\n  earshot runners forget old-laptop"
	showFromHub(cmd, func(hub *client.Client, _ []string) ([]runners.Runner, error) {
		return client.All[runners.Runner](cmd.Context(), hub, "/runners")
	}, func(all []runners.Runner) {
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
		RunE: withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
			if _, err := client.Delete[struct{}](cmd.Context(), hub, "/runners/"+url.PathEscape(args[0])); err != nil {
				return err
			}
			say(cmd, "Forgot the runner %s.", args[0])
			return nil
		}),
	})
	return cmd
}
