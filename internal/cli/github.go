package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/app"
)

func githubCommand() *cobra.Command {
	connect := &cobra.Command{
		Use: "connect OWNER/REPO", Short: "Check the token on a repository, and add that to the configuration", Args: takes(1, 1),
		Example: "  GITHUB_TOKEN=... earshot github connect acme/app\n  earshot github connect acme/app --token vault:GITHUB_TOKEN",
	}
	load := configFlag(connect)
	var setup app.GitHubSetup
	connect.Flags().StringVar(&setup.Token, "token", "", "a `reference` to the token (default the configured one, or env:GITHUB_TOKEN)")
	connect.Flags().StringVar(&setup.APIURL, "api-url", "", "the API's `URL`; for Enterprise Server, https://HOST/api/v3")
	connect.Flags().BoolVar(&setup.CheckOnly, "check", false, "only check, and change nothing")
	connect.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		setup.Repo, setup.Say = args[0], func(format string, args ...any) { say(cmd, format, args...) }
		return app.ConnectGitHub(cmd.Context(), cfg, dataDir(cmd), setup)
	}
	cmd := &cobra.Command{Use: "github", Short: "Set up GitHub"}
	cmd.Example = "  earshot github connect acme/app"
	cmd.AddCommand(connect)
	return cmd
}
