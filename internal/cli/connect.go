package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/chat"
)

func githubCommand() *cobra.Command {
	connect := &cobra.Command{
		Use: "connect OWNER/REPO", Short: "Check the token on a repository, add that, and choose whom to trust", Args: takes(1, 1),
		Example: "  GITHUB_TOKEN=... earshot github connect acme/app\n" +
			"  earshot github connect acme/app --token vault:GITHUB_TOKEN --trust all",
	}
	var setup app.GitHubSetup
	connect.Flags().StringVar(&setup.Token, "token", "", "a `reference` to the token (default the configured one, or env:GITHUB_TOKEN)")
	connect.Flags().StringVar(&setup.APIURL, "api-url", "", "the API's `URL`; for Enterprise Server, https://HOST/api/v3")
	cmd := &cobra.Command{Use: "github", Short: "Set up GitHub", Example: "  earshot github connect acme/app"}
	cmd.AddCommand(connecting(connect, func(args []string) app.Setup {
		setup.Repo = args[0]
		return setup
	}))
	return cmd
}

func slackCommand() *cobra.Command {
	connect := &cobra.Command{
		Use: "connect", Short: "Check the app's tokens and scopes, add them, and choose whom to trust", Args: takes(0, 0),
		Example: "  SLACK_BOT_TOKEN=... SLACK_APP_TOKEN=... earshot slack connect\n  earshot slack connect --trust sam=U0123ABCD",
	}
	var setup app.SlackSetup
	reference := func(value *string, flag, what, variable string) {
		connect.Flags().StringVar(value, flag, "", "a `reference` to "+what+" (default the configured one, or env:"+variable+")")
	}
	reference(&setup.BotToken, "bot-token", "the bot's token", "SLACK_BOT_TOKEN")
	reference(&setup.AppToken, "app-token", "the app-level token", "SLACK_APP_TOKEN")
	reference(&setup.SigningSecret, "signing-secret", "the signing secret", "SLACK_SIGNING_SECRET")
	connect.Flags().StringVar(&setup.APIURL, "api-url", "", "the Web API's `URL` (default https://slack.com/api/)")
	cmd := &cobra.Command{Use: "slack", Short: "Set up Slack", Example: "  earshot slack connect"}
	cmd.AddCommand(connecting(connect, func([]string) app.Setup { return setup }))
	return cmd
}

// connecting gives a command that connects a channel its common flags and its RunE.
func connecting(cmd *cobra.Command, setup func(args []string) app.Setup) *cobra.Command {
	load := configFlag(cmd)
	dialog := app.Dialog{Say: func(format string, args ...any) { say(cmd, format, args...) }}
	cmd.Flags().StringArrayVar(&dialog.Trust, "trust", nil,
		"the `people` to trust, with no question: all, none, or a list of HANDLE or NAME=HANDLE")
	cmd.Flags().BoolVar(&dialog.CheckOnly, "check", false, "only check, and change nothing")
	cmd.MarkFlagsMutuallyExclusive("check", "trust")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		if chat.IsTerminal(cmd.InOrStdin()) && chat.IsTerminal(cmd.OutOrStdout()) {
			dialog.Ask = func(question string) (string, error) { return ask(cmd.Context(), cmd, question) }
		}
		changed, err := app.Connect(cmd.Context(), cfg, dataDir(cmd), setup(args), dialog)
		if err != nil || !changed {
			return err
		}
		return reloadIfRunning(cmd, cfg.Path)
	}
	return cmd
}
