package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/git"
)

// maxDiff is how much of a patch is shown. All of it is applied.
const maxDiff = 1 << 20

// Diff implements [link.Workspaces].
func (m *Manager) Diff(ctx context.Context, id string) (link.Patch, error) {
	s, leave, err := m.visit(ctx, id)
	if err != nil {
		return link.Patch{}, err
	}
	defer leave()
	d, err := s.present(ctx)
	if err != nil {
		return link.Patch{}, err
	}
	patch, err := s.show(ctx, s.side, d, d.Base)
	if err != nil || s.Reviewed.Whole == d.Whole {
		return patch, err
	}
	s.Reviewed = d
	return patch, m.orFull(m.save(s.worker))
}

// present returns the latest delivery, with whatever a person has since committed on its branch.
func (s *session) present(ctx context.Context) (d delivery, err error) {
	if d = s.latest(); d.empty() {
		return d, fmt.Errorf("%s has delivered no changes", s.ID)
	}
	tip := s.user.Resolve(ctx, headsPrefix+d.Branch)
	if tip == "" {
		d.Branch = ""
	}
	if tip == "" || tip == d.Commit || d.Commit == "" || s.wasDelivered(ctx, tip) && tip == s.Branches[d.Branch].Commit {
		return d, ctx.Err()
	}
	if err := errors.Join(s.readySide(ctx), s.take(ctx, s.Top, tip)); err != nil {
		return d, err
	}
	// They may have rebased it too. A line that has merged the work is no base for it.
	for _, line := range []string{headsPrefix + s.Line, "refs/remotes/" + s.Remote + "/" + s.Line} {
		if fork := s.user.Fork(ctx, tip, line); s.side.IsAncestor(ctx, d.Base, fork) && !s.side.IsAncestor(ctx, d.Commit, fork) {
			d.Base = fork
		}
	}
	d.Whole, err = s.lift(ctx, d.Whole, d.Commit, tip)
	d.Commit = tip
	return d, err
}

// show names binary files without their content, which could not be redacted.
func (s *session) show(ctx context.Context, repo git.Repo, d delivery, from string) (link.Patch, error) {
	s.m.keysOf(s.worker).learnWork(ctx, s.worker)
	changes, err := repo.Changes(ctx, from, d.Whole)
	if err != nil {
		return link.Patch{}, err
	}
	files := []string{}
	for _, change := range changes {
		files = append(files, record.Storable(s.m.scrub(change.Path)))
	}
	head := &git.Head{Limit: maxDiff}
	scrubbed := s.m.Secrets.Scrubber().Writer(head)
	err = repo.Stream(ctx, scrubbed, "diff-tree", "-p", "-M", from, d.Whole)
	if err := errors.Join(err, scrubbed.Close()); err != nil {
		return link.Patch{}, err
	}
	diff := string(head.Data)
	if head.Total > maxDiff {
		all := fmt.Sprintf("`git diff %.12s %s` shows all", d.Base, d.Branch)
		if d.Branch == "" || d.Commit != d.Whole {
			all = fmt.Sprintf("`git -C runner/workers/%s/git diff %.12s %.12s` in the data folder shows all", s.ID, d.Base, d.Whole)
		}
		diff = diff[:strings.LastIndexByte(diff, '\n')+1]
		diff += fmt.Sprintf("[%d more bytes were cut; %s]\n", head.Total-int64(len(diff)), all)
	}
	return link.Patch{Branch: d.Branch, Commit: d.Whole, Files: files, Diff: record.Storable(diff)}, nil
}

// chooseReviewed returns the state of the work that its reviewer has seen.
func (s *session) chooseReviewed(ctx context.Context, reviewed string) (delivery, error) {
	const shortest = 7
	d, err := s.present(ctx)
	if reviewed == "" {
		if err == nil && s.Reviewed.Whole != "" && s.Reviewed.Whole != d.Whole {
			err = fmt.Errorf("the work of %s has changed since its last diff, so nothing was applied; see it with `earshot diff %[1]s`, "+
				"or apply what was shown with `earshot apply %[1]s %.12s`", s.ID, s.Reviewed.Whole)
		}
		return d, err
	}
	for _, d := range slices.Concat([]delivery{d, s.Reviewed}, s.Deliveries) {
		if len(reviewed) >= shortest && !d.empty() && (strings.HasPrefix(d.Whole, reviewed) || strings.HasPrefix(d.Commit, reviewed)) {
			return d, nil
		}
	}
	return d, fmt.Errorf("%.64q is no state of the work of %s, so nothing was applied; `earshot diff %[2]s` shows the present one",
		reviewed, s.ID)
}
