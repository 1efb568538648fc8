package cli

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show what needs you and what is running",
		Example: "  earshot status\n  earshot status --json | jq '.jobs[].command'",
		Args:    cobra.NoArgs,
	}
	dismiss := cmd.Flags().StringSlice("dismiss", nil, "first take the alert with this `ID` off the list")
	show := jsonFlag(cmd)
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, _ []string) error {
		ctx := cmd.Context()
		for _, id := range *dismiss {
			if _, err := client.Delete[struct{}](ctx, hub, "/alerts/"+url.PathEscape(id)); err != nil {
				return err
			}
		}
		overview, err := hub.Overview(ctx)
		if err != nil {
			return err
		}
		// JSON has all that the hub says, not only what this client knows of.
		whole, err := client.Get[map[string]any](ctx, hub, "/status")
		if err != nil {
			return err
		}
		whole["approvals"], whole["blocked"] = overview.Approvals, overview.Blocked
		return show(whole, func() { fmt.Fprintln(cmd.OutOrStdout(), chat.StyleFor(cmd.OutOrStdout()).Overview(overview)) })
	})
	return cmd
}
