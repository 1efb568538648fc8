package github

import (
	"context"
	"fmt"
	"net/http"

	"earshot/internal/hub/channel/forge"
)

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
