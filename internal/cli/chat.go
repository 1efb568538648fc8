package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
)

func chatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Talk to a running Earshot",
		Long: "Talk to a running Earshot, and watch its Workers and jobs. /help lists the commands.\n" +
			"Off a terminal, each line of input is a message, and the chat ends once all are answered.",
		Example: "  earshot chat\n  earshot chat --thread thr_pr_412",
		Args:    cobra.NoArgs,
	}
	thread := threadFlag(cmd)
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, _ []string) error {
		return chat.Run(cmd.Context(), chat.Options{Hub: hub, Thread: *thread, In: cmd.InOrStdin(), Out: cmd.OutOrStdout()})
	})
	return cmd
}

func threadFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("thread", client.GeneralThread, "a topic's `name` or a Thread's ID")
}
