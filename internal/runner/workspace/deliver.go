package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/git"
)

const (
	maxMessage    = 16 << 10
	maxNamedFiles = 300
	// maxDeliveries is how many are kept, so that one that was reviewed can be applied later.
	maxDeliveries = 20
)

// A handover is the making of one delivery.
type handover struct {
	*session
	req   link.DeliverRequest
	found found
	// base is the newest commit of a line that the work has in its history.
	base string
	// commits has the clone's that it was not given, parents first. Mine has the
	// lineage of those that this Worker made, and did not just copy.
	commits []git.Commit
	mine    map[string]bool
	// altered has the commits of others whose copies differ from them.
	altered []git.Commit
}

// Deliver implements [link.Workspaces].
func (m *Manager) Deliver(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	s, leave, err := m.begin(ctx, req.Fence)
	if err != nil {
		return link.Branch{}, err
	}
	defer leave()
	if s.Removed {
		return s.summary(ctx)
	}
	h := &handover{session: s, req: req}
	d, err := h.make(ctx)
	if err == nil {
		err = h.record(ctx, d)
	}
	if err != nil {
		return link.Branch{}, m.orFull(err)
	}
	h.tellOfLeftovers()
	return s.summary(ctx)
}

// make commits and checks what is in the clone. Until all checks have passed, the clone's HEAD stays where it is.
func (h *handover) make(ctx context.Context) (d delivery, err error) {
	if err := errors.Join(h.readySide(ctx), h.loadRefs()); err != nil {
		return d, err
	}
	message := record.Head(record.Storable(redact.Unmark(h.m.scrub(strings.TrimSpace(h.req.Message)), "(a secret)")), maxMessage)
	if err := h.read(ctx, cmp.Or(message, "Work of "+h.ID)); err != nil {
		return d, err
	}
	last, hookNotice := h.latest(), ""
	checked := last.Checked && last.Raw == h.found.tip
	if checked {
		hookNotice = last.HookNotice
	} else if hookNotice, err = h.runHooks(ctx); err != nil {
		return d, err
	}
	if err := h.sign(ctx); err != nil {
		return d, err
	}
	d, touched, err := h.shape(ctx)
	if err != nil {
		return d, err
	}
	d.Checked, d.HookNotice = checked || h.req.Finished, hookNotice
	if err := h.check(ctx, d, touched); err != nil || d.Raw == h.found.head {
		return d, err
	}
	_, err = h.script(ctx, "settle", nil, h.found.head, d.Raw)
	return d, err
}

// read collects the clone's commits, and finds out whose they are.
func (h *handover) read(ctx context.Context, message string) (err error) {
	if h.found, err = h.collect(ctx, message); err != nil {
		return fmt.Errorf("the work could not be collected from the clone: %w", err)
	}
	if h.base = h.side.Fork(ctx, h.found.tip, append(h.lines(), h.latest().forked())...); h.base == "" {
		return fmt.Errorf("the clone's HEAD has no history in common with %.12s, which the work began on; put the work on top of that", h.Start)
	}
	if h.commits, err = h.side.Log(ctx, h.found.tip, append(h.given(), h.base)...); err != nil {
		return err
	}
	return h.sortOut(ctx)
}

// sign ends the message of each new commit with the trailer.
func (h *handover) sign(ctx context.Context) (err error) {
	trailer := h.source.TrailerOf(h.ID)
	unsigned := func(c git.Commit) bool { return h.isNew(c) && !strings.Contains(c.Message, trailer) }
	if !slices.ContainsFunc(h.commits, unsigned) {
		return nil
	}
	h.found.tip, err = h.side.Rewrite(ctx, h.commits, func(c *git.Commit) (keep bool, err error) {
		if unsigned(*c) {
			c.Message, err = h.withTrailer(ctx, c.Message)
		}
		return true, err
	})
	if err != nil {
		return err
	}
	h.commits, err = h.side.Log(ctx, h.found.tip, append(h.given(), h.base)...)
	return err
}

func (s *session) withTrailer(ctx context.Context, message string) (string, error) {
	trailer := s.source.TrailerOf(s.ID)
	if strings.Contains(message, trailer) {
		return message, nil
	}
	return s.side.Given(strings.TrimSpace(message)+"\n").Text(ctx, "interpret-trailers", "--no-divider", "--trailer", trailer)
}

// check refuses work that holds a known value, or a marker in place of one.
func (h *handover) check(ctx context.Context, d delivery, touched map[string]bool) error {
	if d.empty() {
		return nil
	}
	h.m.keysOf(h.worker).learnWork(ctx, h.worker)
	leaks, err := h.m.findLeaks(ctx, h.side, append(git.Not(append(h.given(), h.base, h.Snapshot)...), d.Whole))
	if err != nil {
		return err
	}
	if len(leaks) == 0 {
		return checkForMarkers(ctx, h.side, d, touched)
	}
	floor := h.found.head
	if first := slices.IndexFunc(h.commits, h.isNew); first >= 0 && len(h.commits[first].Parents) > 0 {
		floor = h.commits[first].Parents[0]
	}
	return fmt.Errorf("the work was not delivered, because its commits hold the value of %s. "+
		"Take the value out and read it from the environment instead, "+
		"then run `git reset --soft %.12s` so that no earlier commit keeps it, and report again", h.m.scrub(some(leaks)), floor)
}

// record keeps a delivery, and then puts it on a branch.
func (h *handover) record(ctx context.Context, d delivery) (err error) {
	maps.Copy(h.Own, h.mine)
	h.Moved = delivery{}
	last := h.latest()
	if d.Branch = last.Branch; last.Whole == d.Whole && last.Base == d.Base {
		h.Deliveries = h.Deliveries[:len(h.Deliveries)-1]
	}
	h.Deliveries = append(h.Deliveries[max(0, len(h.Deliveries)+1-maxDeliveries):], d)
	if err := h.m.save(h.worker); err != nil || h.Plain {
		return err
	}
	h.Deliveries[len(h.Deliveries)-1].Branch, err = h.putOnBranch(ctx, d)
	return errors.Join(err, h.m.save(h.worker))
}

// summary describes the latest delivery.
func (s *session) summary(ctx context.Context) (branch link.Branch, err error) {
	d := s.latest()
	if len(d.Unfiltered) > 0 {
		s.notice("Not on the branch, because git keeps them under a filter such as LFS: %s. `earshot apply` brings them.", some(d.Unfiltered))
	}
	s.notices = added(s.notices, d.HookNotice)
	if err := s.loadRefs(); err != nil {
		return branch, err
	}
	if branch.Notice, branch.Base = s.noticed(), s.m.Sanitize(s.nameBase(ctx, d)); d.empty() {
		return branch, nil
	}
	if d.Branch != "" && s.user.Resolve(ctx, headsPrefix+d.Branch) != "" {
		branch.Name = d.Branch
	}
	if d.Commit != "" {
		commits, err := s.side.Log(ctx, d.Commit, d.Base)
		if branch.Commits = hashesOf(commits); err != nil {
			return branch, err
		}
	}
	if branch.Files, err = s.ownFiles(ctx, d); err != nil {
		return branch, err
	}
	branch.Stat, err = s.side.Stat(ctx, d.Base, d.Whole)
	return branch, err
}

// ownFiles is [link.Branch.Files].
func (s *session) ownFiles(ctx context.Context, d delivery) (files []string, _ error) {
	changes, err := s.side.Changes(ctx, d.Base, d.Whole)
	for _, work := range s.Brought {
		theirs, _ := s.side.Changes(ctx, work.Base, work.Commit) // At worst, a file counts as this Worker's too.
		brought := setOf(git.PathsOf(theirs))
		changes = slices.DeleteFunc(changes, func(c git.Change) bool { return brought[c.Path] })
	}
	for _, c := range changes[:min(len(changes), maxNamedFiles)] {
		files = append(files, s.m.Sanitize(c.Path))
	}
	return files, err
}

func (s *session) nameBase(ctx context.Context, d delivery) string {
	switch base := d.forked(); {
	case s.Plain || base == "" || base == s.Start && (s.Snapshot == "" || d.Commit == "" || s.side.IsAncestor(ctx, s.Snapshot, d.Commit)):
		return s.Checkout.Base
	case base == s.Start:
		return s.Checkout.Base + ", which are not on the branch"
	default:
		for _, name := range []string{headsPrefix + s.Line, originPrefix + s.Line, headsPrefix + s.Standard, originPrefix + s.Standard} {
			if s.refs[name] == base {
				return fmt.Sprintf("%s at %.7s", shortRef(name), base)
			}
		}
		return fmt.Sprintf("commit %.7s", base)
	}
}
