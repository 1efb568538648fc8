package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/datadir"
	"earshot/internal/hub/api"
)

// greet says what a starting Earshot runs on, and what stands in its way.
func greet(cmd *cobra.Command, hub *app.Hub, hubAPI *client.Client, chatting bool) error {
	status, err := hubAPI.Status(cmd.Context())
	if err != nil {
		return err
	}
	say(cmd, "Earshot is listening on %s", hub.URL)
	fact := func(name, value string) { say(cmd, "  %-10s %s", name, value) }
	fact("Models", chat.Models(status))
	folders := workspaces(hub.Options)
	fact("Workspace", strings.Join(folders, ", "))
	fact("Sandbox", sandboxOf(status))
	fact("Console", hub.SignInLink())
	if chatting {
		fact("Log", hub.Data.Path(datadir.Log))
	}
	warnings := workspaceWarnings(folders)
	if status.Problem != "" {
		warnings = append(warnings, "Messages are kept, and wait: "+status.Problem)
	}
	for _, warning := range warnings {
		fmt.Fprintln(cmd.OutOrStdout(), "\n"+chat.StyleFor(cmd.OutOrStdout()).Paragraph(warning))
	}
	return nil
}

// workspaceWarnings says, before the first task, where Workers cannot work.
func workspaceWarnings(folders []string) []string {
	home, _ := os.UserHomeDir()
	for _, folder := range folders {
		if below, err := filepath.Rel(folder, home); err == nil && filepath.IsLocal(below) {
			return []string{folder + " is or holds your home folder, which stays closed to jobs. " +
				"Start Earshot in a project's folder, or name one with --workspace."}
		}
	}
	return nil
}

func sandboxOf(status api.Status) string {
	for _, runner := range status.Runners {
		switch {
		case !runner.Connected:
		case runner.Sandbox == "none":
			return "none works here, so jobs are refused; `earshot doctor` says how to get one"
		case runner.Sandbox == "off":
			return "off: jobs can read and reach whatever you can"
		default:
			return runner.Sandbox
		}
	}
	return "unknown"
}

func workspaces(options app.Options) (paths []string) {
	if first := cmp.Or(options.Workspace, options.Config.Workspace.Path); first != "" || len(options.Config.Workspaces) == 0 {
		absolute, _ := filepath.Abs(first)
		paths = append(paths, absolute)
	}
	for _, name := range slices.Sorted(maps.Keys(options.Config.Workspaces)) {
		if path := options.Config.Workspaces[name].Path; !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}
