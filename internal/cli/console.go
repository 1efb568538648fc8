package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
)

func init() { register(groupTalk, consoleCommand) }

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Print a one-time link that signs a browser in to the console",
		Example: "  earshot console\n  xdg-open \"$(earshot console)\"",
		Args:    cobra.NoArgs,
	}
	show := jsonFlag(cmd)
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, _ []string) error {
		link, err := client.Do[api.ConsoleLink](cmd.Context(), hub, client.Request{Method: http.MethodPost, Path: "/console/links"})
		if err != nil {
			return err
		}
		return show(link, func() { say(cmd, "%s", link.URL) })
	})
	return cmd
}
