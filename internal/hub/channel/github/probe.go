package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe {
	probes := []channel.Probe{{Try: c.tryAccount}}
	if c.auth == nil {
		return probes
	}
	for _, repo := range c.config.Repos {
		probes = append(probes, channel.Probe{Part: repo, Try: func(ctx context.Context, found *channel.Finding) error {
			report, err := c.Check(ctx, repo)
			found.Summary, found.Faults, found.Doubts = "every permission that Earshot needs is granted", report.Missing, report.Wanted
			return err
		}})
	}
	return probes
}

func (c *Channel) tryAccount(ctx context.Context, found *channel.Finding) error {
	switch {
	case c.auth == nil && len(c.config.Repos) > 0 && c.secret == "":
		found.Fault("Its repos cannot be polled: set token, or app_id and private_key, under [github].")
	case c.secret == "" && (c.auth == nil || len(c.config.Repos) == 0):
		found.Fault("No events would arrive: run `earshot github connect OWNER/REPO`, or set webhook_secret and add a webhook.")
	}
	if c.auth == nil {
		found.Summary = "takes webhooks; with no token, nothing is fetched or posted"
		return nil
	}
	login, err := c.Login(ctx)
	if err != nil {
		return fmt.Errorf("sign in: %w", err)
	}
	if found.Summary = "acts as " + login; len(c.config.Repos) == 0 {
		found.Summary += "; no permission was tried, as repos lists nothing"
	}
	return nil
}

// Reach implements [channel.Reacher].
func (c *Channel) Reach(ctx context.Context, to string) error {
	repo, number, _ := strings.Cut(to, "#")
	return c.get(ctx, repo, "/issues/"+number, nil)
}

// A Report is what [Channel.Check] found.
type Report struct {
	Login         string
	Repo          string
	DefaultBranch string
	// Missing has a sentence for each thing to mend. It is empty if all is well.
	Missing []string
	// Wanted has one for each permission that Earshot can do without.
	Wanted []string
}

type permission struct{ method, path, name, purpose string }

// A token does not tell its permissions, so each is tried. A write is tried
// with an empty request, which GitHub finds invalid only once it is permitted.
var needed = []permission{
	{http.MethodGet, "/actions/runs?per_page=1", "Actions: read", "read CI results and logs"},
	{http.MethodPost, "/pulls", "Pull requests: read and write", "open pull requests and answer on them"},
	{http.MethodPost, "/issues", "Issues: read and write", "answer on issues"},
	{http.MethodPost, "/git/refs", "Contents: read and write", "push branches"},
}

// wanted are tried on things that need not exist: only a 403 counts against them.
var wanted = []permission{
	{http.MethodPost, "/actions/runs/0/rerun-failed-jobs", "Actions: read and write", "run failed checks again"},
	{http.MethodGet, "/commits/HEAD/status", "Commit statuses: read", "read the verdicts of other CI services"},
}

// wantedByApp cannot be granted to a fine-grained token.
var wantedByApp = permission{http.MethodGet, "/commits/HEAD/check-runs?per_page=1", "Checks: read", "read other apps' checks"}

func (c *Channel) try(ctx context.Context, repo string, p permission) error {
	request := forge.Request{Method: p.method, Path: p.path, Unpaced: true}
	if p.method == http.MethodPost {
		request.Body = struct{}{}
	}
	_, err := c.call(ctx, repo, request, nil)
	return err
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
	for _, p := range needed {
		switch err := c.try(ctx, found.FullName, p); forge.Status(err) {
		case http.StatusForbidden, http.StatusNotFound:
			missing("To %s, grant the permission %q (for a classic token, the scope \"repo\").", p.purpose, p.name)
		case http.StatusUnprocessableEntity, http.StatusGone, http.StatusConflict: // permitted, switched off, or no commits yet
		default:
			if err != nil {
				return report, fmt.Errorf("check %s: %w", repo, err)
			}
		}
	}
	optional := wanted
	if c.config.AppID != 0 {
		optional = append(slices.Clone(wanted), wantedByApp)
	}
	for _, p := range optional {
		if forge.Status(c.try(ctx, found.FullName, p)) == http.StatusForbidden {
			report.Wanted = append(report.Wanted, fmt.Sprintf("For Earshot to %s too, grant the permission %q.", p.purpose, p.name))
		}
	}
	if !record.HasName(c.config.Repos, repo) && c.secret == "" {
		missing("No events would arrive: add %q to repos under [github], or set webhook_secret and add a webhook.", found.FullName)
	}
	return report, nil
}
