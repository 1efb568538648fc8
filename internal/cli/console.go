package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Print a one-time link that signs a browser in to the console",
		Example: "  earshot console\n  xdg-open \"$(earshot console)\"",
		Args:    cobra.NoArgs,
	}
	return showFromHub(cmd, func(hub *client.Client, _ []string) (api.ConsoleLink, error) {
		return client.Post[api.ConsoleLink](cmd.Context(), hub, "/console/links", nil)
	}, func(link api.ConsoleLink) { say(cmd, "%s", link.URL) })
}
