package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/hub/api"
)

func consoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "console",
		Short:   "Print a one-time link that signs a browser in to the console",
		Example: "  earshot console\n  xdg-open \"$(earshot console)\"",
		Args:    cobra.NoArgs,
	}
	return showRoute(cmd, "POST /console/links", func(link api.ConsoleLink) { say(cmd, "%s", link.URL) })
}
