package cli

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/client"
	"earshot/internal/config"
	"earshot/internal/hub/runners"
	"earshot/internal/runner"
	"earshot/internal/runner/enlist"
)

func workspacesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "workspaces", Short: "List the folders that Workers work on, or add one", Args: cobra.NoArgs}
	cmd.Example = "  earshot workspaces\n  earshot workspaces add ~/src/site"
	load := configFlag(cmd)
	showing(cmd, func([]string) ([]enlist.Workspace, error) { return listWorkspaces(cmd, load) }, func(all []enlist.Workspace) {
		rows := [][]string{{"NAME", "WHERE", "REPOSITORIES"}}
		for _, w := range all {
			if w.Default {
				w.Name += " *"
			}
			rows = append(rows, []string{w.Name, cmp.Or(w.Path, "the runner "+w.Runner), strings.Join(w.Repos, ", ")})
		}
		table(cmd, rows)
	})
	cmd.AddCommand(workspacesAddCommand())
	return cmd
}

// listWorkspaces asks the runner of the data folder, or else the hub, or else the configuration.
func listWorkspaces(cmd *cobra.Command, load func() (*config.Config, error)) ([]enlist.Workspace, error) {
	if use := runner.UseOf(string(dataDir(cmd))); use.Running {
		return enlist.Describe(cmd.Context(), use.Folders), nil
	}
	known, err := callAll[runners.Runner](cmd, "/runners")
	if !errors.Is(err, client.ErrUnreachable) {
		all := []enlist.Workspace{}
		for _, each := range known {
			for _, w := range each.Workspaces {
				all = append(all, enlist.Workspace{Workspace: w, Default: len(all) == 0, Runner: each.Name})
			}
		}
		return all, err
	}
	cfg, err := load()
	if err != nil {
		return nil, err
	}
	folders, err := runner.Folders(cfg)
	return enlist.Describe(cmd.Context(), folders), err
}

func workspacesAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add FOLDER|URL|OWNER/REPO",
		Short: "Add a repository to the configuration, and reload a running Earshot",
		Example: "  earshot workspaces add ~/src/site\n  earshot workspaces add ../lib --name shared\n" +
			"  earshot workspaces add acme/app --into ~/src/app",
		Args: takes(1, 1),
	}
	var order enlist.Order
	path := cmd.Flags().String("config", "", "the configuration `file` (default the running Earshot's, or "+config.DefaultPath()+")")
	cmd.Flags().StringVar(&order.Name, "name", "", "the workspace's `name` (default that of its folder)")
	cmd.Flags().StringVar(&order.Into, "into", "", "the `folder` to clone into (default ~/earshot-workspaces/NAME)")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		order.From, order.Schema, order.DataDir = args[0], app.Schema(), string(dataDir(cmd))
		if use := runner.UseOf(order.DataDir); *path == "" && use.Running && use.File != config.DefaultPath() {
			*path = use.File
		}
		if order.Config, err = order.Schema.Load(*path); err != nil {
			return err
		}
		order.Server, order.Say = app.CodeServer(order.Config), func(format string, args ...any) { say(cmd, format, args...) }
		if err := enlist.Add(cmd.Context(), order); err != nil {
			return err
		}
		return reloadIfRunning(cmd, order.Config.Path)
	}
	return cmd
}
