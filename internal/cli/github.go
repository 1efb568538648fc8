package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/config"
)

func init() { register(groupAdmin, githubCommand) }

func githubCommand() *cobra.Command {
	connect := &cobra.Command{
		Use: "connect OWNER/REPO", Short: "Check the token on a repository, and add that to the configuration", Args: takes(1, 1),
		Example: "  GITHUB_TOKEN=... earshot github connect acme/app\n  earshot github connect acme/app --token vault:GITHUB_TOKEN",
	}
	load := configFlag(connect)
	token := connect.Flags().String("token", "", "a `reference` to the token (default the configured one, or env:GITHUB_TOKEN)")
	apiURL := connect.Flags().String("api-url", "", "the API's `URL`; for Enterprise Server, https://HOST/api/v3")
	checkOnly := connect.Flags().Bool("check", false, "only check, and change nothing")
	connect.RunE = func(cmd *cobra.Command, args []string) error {
		repo := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(args[0], "https://github.com/"), "/"), ".git")
		if !config.IsGitHubRepo(repo) {
			return errors.New("name the repository as OWNER/REPO, such as acme/app")
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		section, err := sectionToTry(cfg.GitHub, *token, *apiURL)
		if err != nil {
			return err
		}
		// Before the first connection, a check is of what connecting would write.
		if !*checkOnly || !cfg.GitHub.CanPost() {
			section.Repos = []string{repo}
		}
		return connectGitHub(cmd, cfg, section, repo, *checkOnly)
	}
	cmd := &cobra.Command{Use: "github", Short: "Set up GitHub"}
	cmd.Example = "  earshot github connect acme/app"
	cmd.AddCommand(connect)
	return cmd
}

// sectionToTry fills in what the configured section lacks. What it has is never
// replaced, or a token could be sent to another host than its own.
func sectionToTry(section config.GitHub, token, apiURL string) (config.GitHub, error) {
	if section.CanPost() && (token != "" && token != section.Token || apiURL != "" && apiURL != section.APIURL) ||
		section.APIURL != "" && apiURL != "" && apiURL != section.APIURL {
		return section, errors.New("the configuration has another token or api_url under [github]; change it there, and leave the flag out")
	}
	if section.CanPost() {
		return section, nil
	}
	for _, name := range []string{"GITHUB_TOKEN", "GH_TOKEN"} {
		if token == "" && os.Getenv(name) != "" {
			token = "env:" + name
		}
	}
	if token == "" {
		return section, errors.New("there is no token; set GITHUB_TOKEN, or name one with --token, such as vault:GITHUB_TOKEN (docs/github.md lists its permissions)")
	}
	section.Token, section.APIURL = token, cmp.Or(apiURL, section.APIURL)
	_, err := config.Parse("the flags", fmt.Appendf(nil, "[github]\ntoken = %q\napi_url = %q", section.Token, section.APIURL))
	return section, err
}

func connectGitHub(cmd *cobra.Command, cfg *config.Config, section config.GitHub, repo string, checkOnly bool) error {
	report, err := app.CheckGitHub(cmd.Context(), section, dataDir(cmd), repo)
	if err != nil {
		return err
	}
	say(cmd, "Reached %s as %s. Its default branch is %s.", report.Repo, cmp.Or(report.Login, "an unnamed account"), report.DefaultBranch)
	for _, missing := range report.Missing {
		say(cmd, "- %s", missing)
	}
	if len(report.Missing) > 0 {
		return errors.New("nothing was changed; mend the above, and run this again")
	}
	if checkOnly {
		say(cmd, "The token has every permission that Earshot needs.")
		return nil
	}
	// A personal token is the user's own, and somebody has to count.
	anyone := len(section.Trusted) > 0
	for _, person := range cfg.People {
		anyone = anyone || person.GitHub != ""
	}
	section.Repos, section.Trusted = []string{report.Repo}, nil
	if !anyone && section.AppID == 0 {
		section.Trusted = []string{report.Login}
		say(cmd, "Only %s will count. Add others to trusted under [github].", report.Login)
	} else if !anyone {
		say(cmd, "Nobody counts yet: add your login to trusted under [github].")
	}
	changed, err := config.SaveGitHub(cfg.Path, section)
	if err != nil {
		return err
	}
	if !changed {
		say(cmd, "%s has it already.", cfg.Path)
		return nil
	}
	say(cmd, "Added it to %s. Start or restart Earshot in a clone of it, then comment \"@%s hello\" on an issue.", cfg.Path, section.WithDefaults().Mention)
	return nil
}
