package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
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
			if len(report.Wanted) > 0 {
				found.Summary = "works, within limits"
			}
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

// wanted returns what Earshot can do without. The write is tried on a run that does not exist.
func wanted(branch string) []permission {
	head := "/commits/" + url.PathEscape(branch)
	return []permission{
		{http.MethodPost, "/actions/runs/0/rerun-failed-jobs", "Actions: read and write", "run failed checks again"},
		{http.MethodGet, head + "/status", statusList.permission, "read commit statuses" + forGreen},
		{http.MethodGet, head + "/check-runs?per_page=1", appList.permission, "read other apps' checks" + forGreen},
	}
}

const forGreen = ", without which it never says that CI has passed as a whole"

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
			missing("To %s, %s.", p.purpose, c.grant(p.name))
		case http.StatusUnprocessableEntity, http.StatusGone, http.StatusConflict: // permitted, switched off, or no commits yet
		default:
			if err != nil {
				return report, fmt.Errorf("check %s: %w", repo, err)
			}
		}
	}
	for _, p := range wanted(found.DefaultBranch) {
		switch err := c.try(ctx, found.FullName, p); {
		case err == nil || p.method == http.MethodPost && forge.Status(err) == http.StatusNotFound:
		case forge.Status(err) == http.StatusForbidden:
			report.Wanted = append(report.Wanted, fmt.Sprintf("For Earshot to %s, %s.", p.purpose, c.grant(p.name)))
		default:
			report.Wanted = append(report.Wanted, fmt.Sprintf("The permission %q could not be tried: %v.", p.name, err))
		}
	}
	if !record.HasName(c.config.Repos, repo) && c.secret == "" {
		missing("No events would arrive: add %q to repos under [github], or set webhook_secret and add a webhook.", found.FullName)
	}
	return report, nil
}
