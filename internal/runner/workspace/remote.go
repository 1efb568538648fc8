package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/runner/git"
)

const (
	// How long a remote may take to list its branches, and to send commits.
	listLimit  = 20 * time.Second
	fetchLimit = 2 * time.Minute
	// maxBranches is the most that are all fetched. Past it, a clone gets those that it asks for.
	maxBranches = 1000
)

// A remote's Origin is empty if its address is a local path.
type remote struct {
	name string
	link.Origin
}

func remotes(ctx context.Context, g git.Repo) (found []remote) {
	// This fails when there are none.
	entries, _ := g.List(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`)
	for _, entry := range entries {
		key, address, _ := strings.Cut(entry, "\n")
		found = append(found, remote{strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"), originOf(address)})
	}
	return found
}

// remoteOf returns the name of the remote that fits a repository best, or "" if none fits as well as least.
func remoteOf(all []remote, repo string, host link.CodeHost, least link.Fit) (name string) {
	for _, r := range all {
		if fit := r.Fit(repo, host); fit >= least {
			name, least = r.name, fit+1
		}
	}
	return name
}

// taskRemote is the remote of the task's repository. For reading, its namesake on another host may be a mirror.
func (s *session) taskRemote(all []remote) string {
	return remoteOf(all, s.Repo, s.Host, link.OtherHost)
}

// chooseRemote prefers the task's repository, then origin, then the first.
func (s *session) chooseRemote(ctx context.Context) {
	all := remotes(ctx, s.user)
	if s.Remote = s.taskRemote(all); s.Remote == "" && len(all) > 0 {
		s.Remote = all[max(0, slices.IndexFunc(all, func(r remote) bool { return r.name == "origin" }))].name
	}
}

// describe names a workspace's repositories.
func describe(workspace *link.Workspace, remotes []remote) {
	for _, r := range remotes {
		if r.Repo != "" && !slices.Contains(workspace.Remotes, r.Origin) {
			workspace.Repos, workspace.Remotes = added(workspace.Repos, r.Repo), append(workspace.Remotes, r.Origin)
		}
	}
}

// originOf returns the server and the "owner/name" in a remote's address, with any subgroups.
func originOf(address string) link.Origin {
	var server, path string
	if strings.Contains(address, "://") {
		if parsed, err := url.Parse(address); err == nil && parsed.Scheme != "file" {
			server, path = parsed.Hostname(), parsed.Path
		}
	} else if host, rest, ok := strings.Cut(address, ":"); ok && !strings.Contains(host, "/") {
		server, path = host[strings.LastIndex(host, "@")+1:], rest
	}
	if path = strings.TrimSuffix(strings.Trim(path, "/"), ".git"); strings.Contains(path, "/") {
		return link.Origin{Server: strings.ToLower(server), Repo: path}
	}
	return link.Origin{}
}

// A look is what a remote had at one time.
type look struct {
	began time.Time
	err   error
	// standard is its default branch, if it says.
	standard string
	// branches are by name, and tags by their refs.
	branches, tags map[string]string
}

func inTime(ctx context.Context, limit time.Duration, remote string, talk func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := talk(limited)
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		return fmt.Errorf("%s took over %s", remote, limit)
	}
	return err
}

// list returns the refs of a remote that match some patterns, and its default branch.
func (s *session) list(ctx context.Context, remote string, patterns ...string) (refs map[string]string, standard string, err error) {
	var listing string
	err = inTime(ctx, listLimit, remote, func(ctx context.Context) (err error) {
		listing, err = s.user.Text(ctx, append([]string{"ls-remote", "--symref", "--", remote}, patterns...)...)
		return err
	})
	refs = map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		value, name, _ := strings.Cut(line, "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: refs/heads/"); !symbolic {
			refs[name] = value
		} else if name == "HEAD" {
			standard = target
		}
	}
	return refs, standard, err
}

// lookAt asks a remote what it has now. Callers that wait together share one answer.
func (s *session) lookAt(ctx context.Context, remote string) (look, error) {
	asked, key := time.Now(), s.History+" "+remote
	unlock, err := s.m.lock(ctx, "remote-"+s.History)
	if err != nil {
		return look{}, err
	}
	defer unlock()
	if last, ok := s.m.looks.Load(key); ok && last.(look).began.After(asked) {
		return last.(look), last.(look).err
	}
	now := look{began: time.Now(), branches: map[string]string{}, tags: map[string]string{}}
	var refs map[string]string
	if refs, now.standard, now.err = s.list(ctx, remote, "HEAD", "refs/heads/*", "refs/tags/*"); ctx.Err() != nil {
		return look{}, ctx.Err()
	}
	for name, hash := range refs {
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			now.branches[branch] = hash
		} else if strings.HasPrefix(name, "refs/tags/") && !strings.HasSuffix(name, "^{}") {
			now.tags[name] = hash
		}
	}
	s.m.looks.Store(key, now)
	return now, now.err
}

// lastFetched is what the user's repository knows of the remote without asking it.
func (s *session) lastFetched(ctx context.Context) look {
	known, prefix := look{branches: map[string]string{}}, "refs/remotes/"+s.Remote+"/"
	refs, _ := s.user.Refs(ctx, prefix) // without them, the clone has the user's branches alone
	for name, hash := range refs {
		if name != prefix+"HEAD" {
			known.branches[strings.TrimPrefix(name, prefix)] = hash
		}
	}
	if refs[prefix+"HEAD"] != "" {
		target, _ := s.user.Text(ctx, "symbolic-ref", prefix+"HEAD")
		known.standard = strings.TrimPrefix(target, prefix)
	}
	return known
}

// fetchesAll reports whether the user's repository takes the whole of its remote.
func (s *session) fetchesAll(ctx context.Context) bool {
	settings, _ := s.user.Text(ctx, "config", "--get-regexp", `^remote\.`+regexp.QuoteMeta(s.Remote)+`\.(fetch|promisor)$`)
	shallow, _ := s.user.Text(ctx, "rev-parse", "--is-shallow-repository")
	return strings.Contains(settings, "refs/heads/*:") && !strings.Contains(settings, ".promisor ") && shallow == "false"
}

// download fetches into the user's repository, whose settings give the access, those
// objects that it lacks. It makes and moves no ref there.
func (s *session) download(ctx context.Context, remote string, hashes []string, refs ...string) error {
	unlock, err := s.m.lock(ctx, "remote-"+s.History)
	if err != nil {
		return err
	}
	defer unlock()
	missing, err := s.user.Missing(ctx, hashes)
	if err != nil || len(missing) == 0 {
		return err
	}
	if len(refs) > 0 {
		missing = refs
	}
	// With no ref to show for them, the commits of earlier downloads would be sent again.
	options := []string{"--no-tags"}
	earlier, _ := keptIn(ctx, s.user, s.shared)
	for _, commit := range earlier {
		options = append(added(options, "--negotiation-tip=refs/*"), "--negotiation-tip="+commit)
	}
	err = inTime(ctx, fetchLimit, remote, func(ctx context.Context) error { return s.user.Fetch(ctx, remote, missing, options...) })
	// The error's words may be about the remote's disk, so only a look at ours counts.
	if err != nil && lacksRoom(s.Top) {
		return link.ErrFull
	}
	return err
}

// obtain returns the full hash of a commit or, without one, of what the remote has at a ref.
func (s *session) obtain(ctx context.Context, from link.From) (string, error) {
	commit := from.Commit
	if commit != "" && (len(commit) < 4 || len(commit) > 64 || strings.Trim(commit, "0123456789abcdefABCDEF") != "") {
		return "", errors.New("it is not a commit hash")
	}
	if hash := s.user.Resolve(ctx, cmp.Or(commit, "-")); hash != "" {
		return hash, nil
	}
	// A local path may be a mirror of any repository.
	if all := remotes(ctx, s.user); s.Remote == "" ||
		s.Repo != "" && s.taskRemote(all) != s.Remote && !slices.Contains(all, remote{name: s.Remote}) {
		return "", errors.New("the workspace lacks it, and has no remote for its repository")
	}
	hasRef := git.IsRef(ctx, from.Ref)
	if commit == "" && hasRef {
		refs, _, err := s.list(ctx, s.Remote, from.Ref)
		if err != nil {
			return "", err
		}
		commit = refs[from.Ref]
	}
	absent := fmt.Errorf("%s does not have it", s.Remote)
	if commit == "" {
		return "", absent
	}
	if hasRef {
		// If the ref has moved on, the hash itself still works on most servers.
		_ = s.download(ctx, s.Remote, []string{commit}, from.Ref)
	}
	err := s.download(ctx, s.Remote, []string{commit})
	if hash := s.user.Resolve(ctx, commit); hash != "" {
		return hash, nil
	}
	return "", cmp.Or(err, absent)
}
