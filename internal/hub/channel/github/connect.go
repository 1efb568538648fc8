package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// A Setup is one run of `earshot github connect`.
type Setup struct {
	// Repo is "OWNER/REPO" or its URL. Token, a reference, and APIURL may be empty.
	Repo, Token, APIURL string
	CheckOnly           bool
	// Say prints a line for the user.
	Say func(format string, args ...any)
}

// Connect tries the token on the repository, and adds both to the configuration's file.
func (s Setup) Connect(ctx context.Context, schema config.Schema, cfg *config.Config, resolve channel.Resolver) error {
	repo := strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(s.Repo, "https://github.com/"), "/"), ".git")
	if !isRepo(repo) {
		return errors.New("name the repository as OWNER/REPO, such as acme/app")
	}
	configured := config.SectionOf[Config](cfg)
	section, err := s.sectionToTry(schema, configured)
	if err != nil {
		return err
	}
	// Before the first connection, a check is of what connecting would write.
	if !s.CheckOnly || !configured.canPost() {
		section.Repos = []string{repo}
	}
	c, err := New(section, nil, resolve)
	if err != nil {
		return err
	}
	report, err := c.Check(ctx, repo)
	if err != nil {
		return err
	}
	s.Say("Reached %s as %s. Its default branch is %s.", report.Repo, cmp.Or(report.Login, "an unnamed account"), report.DefaultBranch)
	for _, missing := range report.Missing {
		s.Say("- %s", missing)
	}
	if len(report.Missing) > 0 {
		return errors.New("nothing was changed; mend the above, and run this again")
	}
	if s.CheckOnly {
		s.Say("The token has every permission that Earshot needs.")
		return nil
	}
	return s.save(schema, cfg, section, report)
}

// sectionToTry fills in what the configured section lacks. What it has is never
// replaced, or a token could be sent to another host than its own.
func (s Setup) sectionToTry(schema config.Schema, section Config) (Config, error) {
	otherToken, otherURL := s.Token != "" && s.Token != section.Token, s.APIURL != "" && s.APIURL != section.APIURL
	if section.canPost() && (otherToken || otherURL) || section.APIURL != "" && otherURL {
		return section, errors.New("the configuration has another token or api_url under [github]; change it there, and leave the flag out")
	}
	if section.canPost() {
		return section, nil
	}
	section.Token, section.APIURL = s.Token, cmp.Or(s.APIURL, section.APIURL)
	for _, name := range []string{"GITHUB_TOKEN", "GH_TOKEN"} {
		if section.Token == "" && os.Getenv(name) != "" {
			section.Token = "env:" + name
		}
	}
	if section.Token == "" {
		return section, errors.New("there is no token; set GITHUB_TOKEN, or name one with --token, " +
			"such as vault:GITHUB_TOKEN (docs/github.md lists its permissions)")
	}
	_, err := schema.Parse("the flags", fmt.Appendf(nil, "[github]\ntoken = %q\napi_url = %q", section.Token, section.APIURL))
	return section, err
}

func (s Setup) save(schema config.Schema, cfg *config.Config, section Config, report Report) error {
	// A personal token is the user's own, and somebody has to count.
	anyone := len(section.Trusted) > 0
	for _, person := range cfg.People {
		anyone = anyone || person.Handles[Source] != ""
	}
	section.Repos, section.Trusted = []string{report.Repo}, nil
	if !anyone && section.AppID == 0 {
		section.Trusted = []string{report.Login}
		s.Say("Only %s will count. Add others to trusted under [github].", report.Login)
	} else if !anyone {
		s.Say("Nobody counts yet: add your login to trusted under [github].")
	}
	changed, err := addToFile(schema, cfg.Path, section)
	if err != nil {
		return err
	}
	if !changed {
		s.Say("%s has it already.", cfg.Path)
		return nil
	}
	s.Say(`Added it to %s. Start or restart Earshot in a clone of it, then comment "@%s hello" on an issue.`,
		cfg.Path, section.withDefaults().Mention)
	return nil
}

// A Report is what [Channel.Check] found.
type Report struct {
	Login         string
	Repo          string
	DefaultBranch string
	// Missing has a sentence for each thing to mend. It is empty if all is well.
	Missing []string
}

// A token does not tell its permissions, so each is tried. A write is tried
// with an empty request, which GitHub finds invalid only once it is permitted.
var probes = []struct{ method, path, permission, purpose string }{
	{http.MethodGet, "/actions/runs?per_page=1", "Actions: read", "read CI results and logs"},
	{http.MethodPost, "/pulls", "Pull requests: read and write", "open pull requests and answer on them"},
	{http.MethodPost, "/issues", "Issues: read and write", "answer on issues"},
	{http.MethodPost, "/git/refs", "Contents: read and write", "push branches"},
}

// Check tries the token on a repository, and changes nothing there. It fails if
// the repository cannot be read at all. It needs no hub.
func (c *Channel) Check(ctx context.Context, repo string) (Report, error) {
	var found struct {
		repository
		Archived bool
	}
	if err := c.get(ctx, repo, "", &found); err != nil {
		return Report{}, fmt.Errorf("check %s: %w", repo, err)
	}
	report := Report{Repo: found.FullName, DefaultBranch: found.DefaultBranch, Missing: []string{}}
	missing := func(format string, args ...any) {
		report.Missing = append(report.Missing, fmt.Sprintf(format, args...))
	}
	var err error
	if report.Login, err = c.Login(ctx); forge.IsPermanent(err) {
		missing("The token does not tell whose it is; use a personal token or a GitHub App.")
	} else if err != nil {
		return report, err
	}
	if found.Archived {
		missing("%s is archived, so nothing can be written to it.", found.FullName)
	}
	for _, probe := range probes {
		request := forge.Request{Method: probe.method, Path: probe.path, Unpaced: true}
		if probe.method == http.MethodPost {
			request.Body = struct{}{}
		}
		switch _, err := c.call(ctx, found.FullName, request, nil); forge.Status(err) {
		case http.StatusForbidden, http.StatusNotFound:
			missing("To %s, grant the permission %q (for a classic token, the scope \"repo\").", probe.purpose, probe.permission)
		case http.StatusUnprocessableEntity, http.StatusGone, http.StatusConflict: // permitted, switched off, or no commits yet
		default:
			if err != nil {
				return report, fmt.Errorf("check %s: %w", repo, err)
			}
		}
	}
	if !listed(c.config.Repos, repo) && c.secret == "" {
		missing("No events would arrive: add %q to repos under [github], or set webhook_secret and add a webhook.", found.FullName)
	}
	return report, nil
}
