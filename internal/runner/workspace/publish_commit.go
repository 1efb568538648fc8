package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/link"
)

// squashOnto makes one commit on top of onto with what the Worker changed since
// from. It takes its message and time from the Worker's commit, so that an
// approval of it still holds at the next try.
func (p *publication) squashOnto(ctx context.Context, from, onto string) (commit string, err error) {
	scratch, err := os.MkdirTemp(p.manager.scratchDir(), "")
	if err != nil {
		return "", p.manager.orFull(err)
	}
	defer func() {
		err = p.manager.orFull(err)
		os.RemoveAll(scratch)
	}()
	g := p.user.with("GIT_INDEX_FILE=" + filepath.Join(scratch, "index"))
	patch, err := os.Create(filepath.Join(scratch, "patch"))
	if err != nil {
		return "", err
	}
	err = g.stream(ctx, patch, "diff-tree", "-r", "--patch", "--binary", "--full-index", "--no-renames", from, p.work())
	if err = errors.Join(err, patch.Close(), g.run(ctx, "read-tree", onto)); err != nil {
		return "", err
	}
	if err := g.run(ctx, "apply", "--cached", "--3way", "--allow-empty", "--whitespace=nowarn", patch.Name()); err != nil {
		return "", fmt.Errorf("the work builds on changes that are not on %s of %s, such as the user's uncommitted ones, "+
			"and those are never pushed; report the local branch instead (%w)", p.PushRequest.Base, p.remote, err)
	}
	tree, err := g.text(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	if before, err := g.text(ctx, "rev-parse", onto+"^{tree}"); before == tree || err != nil {
		return onto, err
	}
	about, err := g.text(ctx, "log", "-1", "--no-show-signature", "--format=%ct%n%B", p.work())
	if err != nil {
		return "", err
	}
	when, message, _ := strings.Cut(about, "\n")
	if p.Tip == "" {
		message = "Undo the work of " + p.ID
	}
	g = g.with("GIT_AUTHOR_DATE=@"+when+" +0000", "GIT_COMMITTER_DATE=@"+when+" +0000")
	return g.given(message).text(ctx, "commit-tree", "--no-gpg-sign", "-p", onto, tree)
}

func (p *publication) describe(ctx context.Context, onto, commit string) (link.Push, error) {
	if commit == onto {
		return link.Push{Commit: commit, UpToDate: true}, nil
	}
	stat, err := p.user.text(ctx, "diff-tree", "-r", "-M", "--shortstat", onto, commit)
	if err != nil {
		return link.Push{}, err
	}
	// Every commit counts, also one that a later one undoes.
	commits, err := p.user.text(ctx, "rev-list", commit, "^"+onto)
	if err != nil {
		return link.Push{}, err
	}
	g := p.user.given(commits + "\n")
	files, err := g.list(ctx, "diff-tree", "--stdin", "--no-commit-id", "-r", "-m", "--root", "--no-renames",
		"--ignore-submodules=none", "--name-only", "-z")
	files = slices.DeleteFunc(files, func(name string) bool { return !configuresCI(name) })
	slices.Sort(files)
	return link.Push{Commit: commit, Stat: strings.TrimSpace(stat), CI: p.manager.Sanitize(some(slices.Compact(files)))}, err
}

// ciNames begin the names of the files and folders that tell a CI service what
// to run, with which secrets.
var ciNames = []string{
	".github/workflows", ".github/actions", ".gitlab-ci.", ".gitlab/ci", ".gitea/workflows", ".forgejo/workflows", ".circleci", ".buildkite",
	".ci/", ".cirrus.", ".drone.", ".semaphore", ".teamcity", ".tekton", ".travis.", ".woodpecker", ".appveyor.", "appveyor.",
	"action.yml", "action.yaml", ".azure-pipelines", "azure-pipelines", "bitbucket-pipelines.", "buildspec.", "cloudbuild.", "jenkinsfile",
}

func configuresCI(name string) bool {
	name = "/" + strings.ToLower(name)
	// The folder itself shows as changed when a link takes its place.
	return name == "/.github" || slices.ContainsFunc(ciNames, func(known string) bool { return strings.Contains(name, "/"+known) })
}
