package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// Prepare implements [link.Workspaces]. The clone is finished even if the caller goes away.
func (m *Manager) Prepare(ctx context.Context, req link.PrepareRequest) (link.Checkout, error) {
	return detached(ctx, m, func(life context.Context) (link.Checkout, error) {
		leave, err := m.enter(life, req.Fence)
		if err != nil {
			return link.Checkout{}, err
		}
		defer leave()
		w, err := m.load(req.Worker)
		if err == nil && w.Unclaimed.IsZero() {
			return w.Checkout, nil
		}
		if errors.Is(err, errNoClone) {
			w, err = m.prepare(life, req)
		}
		if err != nil {
			return link.Checkout{}, m.orFull(err)
		}
		if w.Unclaimed = (time.Time{}); ctx.Err() != nil {
			w.Unclaimed = time.Now()
		}
		return w.Checkout, m.orFull(m.save(w))
	})
}

func (m *Manager) prepare(ctx context.Context, req link.PrepareRequest) (*worker, error) {
	source, err := m.Source(req.Workspace)
	if err != nil {
		return nil, err
	}
	w, err := newWorker(ctx, req.Worker, source)
	if err != nil {
		return nil, err
	}
	return w, m.session(w).begin(ctx, req)
}

// begin makes a Worker's first clone.
func (s *session) begin(ctx context.Context, req link.PrepareRequest) error {
	s.Repo, s.Host, s.Fresh, s.Invoked = req.Repo, req.Host, req.Fresh, added(nil, req.Command)
	s.chooseRemote(ctx)
	s.chooseAuthor(ctx)
	if err := s.chooseStart(ctx, req); err != nil {
		return err
	}
	s.sight(s.Start)
	s.sightBranches()
	s.Checkout.Outside = req.Outside || s.isStrangers(ctx, req.Strangers, s.Checkout.Commit)
	if err := s.clone(ctx, s.first()); err != nil {
		return err
	}
	if promised, _ := s.user.Text(ctx, "config", "--get-regexp", `^remote\..*\.promisor$`); promised != "" {
		s.notice("The repository is a partial clone, so the clone may lack older versions of files.")
	}
	if req.From != (link.From{}) {
		s.Checkout.Changed = s.changedAtStart(ctx)
	}
	s.readGuidance()
	if ctx.Err() != nil {
		return ctx.Err() // a notice may be due to this alone
	}
	s.Checkout.Notice, s.Checkout.Refs = s.noticed(), s.m.Sanitize(s.describeRefs())
	return s.saveRefs()
}

// changedAtStart is [link.Checkout.Changed]. It only leads to hints, so a Worker can do without.
func (s *session) changedAtStart(ctx context.Context) (files []string) {
	fork := s.side.Fork(ctx, s.Checkout.Commit, s.lineTips()...)
	if fork == "" || fork == s.Checkout.Commit {
		return nil
	}
	changes, _ := s.side.Changes(ctx, fork, s.Checkout.Commit)
	for _, c := range changes[:min(len(changes), maxNamedFiles)] {
		files = append(files, s.m.Sanitize(c.Path))
	}
	return files
}

// chooseAuthor takes the configured identity, or else the user's own.
func (s *session) chooseAuthor(ctx context.Context) {
	name, email := s.source.AuthorParts()
	if name == "" {
		// Only what the user has set counts, and no guess of git's.
		settings := map[string]string{}
		entries, _ := git.In(s.Top).List(ctx, "config", "-z", "--get-regexp", `^(user|author)\.(name|email)$`)
		for _, entry := range entries {
			key, value, _ := strings.Cut(entry, "\n")
			settings[key] = value
		}
		name = cmp.Or(os.Getenv("GIT_AUTHOR_NAME"), settings["author.name"], settings["user.name"])
		email = cmp.Or(os.Getenv("GIT_AUTHOR_EMAIL"), settings["author.email"], settings["user.email"])
	}
	s.Author = git.Identity{Name: cmp.Or(name, git.Earshot.Name), Email: cmp.Or(email, git.Earshot.Email)}
	s.place.Author = s.Author
}

// chooseStart gathers the clone's refs, and picks the commit to start from.
func (s *session) chooseStart(ctx context.Context, req link.PrepareRequest) error {
	if s.Plain && s.m.hidden(s.Top, s.Top) {
		return errors.New("the workspace is your home folder or one of Earshot's own, which Workers never see; use a folder inside it")
	}
	keys := s.m.keysOf(s.worker)
	keys.Learn(ctx)
	defer keys.learnWork(ctx, s.worker)
	if err := s.readySide(ctx); err != nil {
		return err
	}
	from, own := req.From, req.From == link.From{} && (!req.Fresh || s.Remote == "")
	branch, _ := s.user.Text(ctx, "symbolic-ref", "--quiet", "HEAD") // it may be on none
	branch = shortRef(branch)
	switch s.refs = map[string]string{}; {
	case s.Plain:
		s.Line, s.Standard = branch, branch
	case own:
		s.Line = branch
	case strings.HasPrefix(from.Ref, headsPrefix):
		s.Line = strings.TrimPrefix(from.Ref, headsPrefix)
	case from.Worker != "":
		if other, err := s.m.loadCurrent(ctx, from.Worker); err == nil {
			s.Line = other.Line
		}
	default:
		s.Line = cmp.Or(from.Base, s.branchNamed(from.Branch))
	}
	v := &survey{session: s, fetch: !own, named: s.branchNamed(from.Branch), strangers: req.Strangers}
	if err := v.run(ctx); err != nil {
		return err
	}
	s.Line = cmp.Or(s.Line, s.Standard)
	if from != (link.From{}) {
		err := v.startFrom(ctx, from)
		if err == nil || from.Commit == "" && !req.MayBeGone || errors.Is(err, link.ErrFull) {
			return cmp.Or(err, s.inheritShallow())
		}
		missing := fmt.Sprint("Commit ", err)
		if from.Commit == "" {
			missing = fmt.Sprintf("The branch %.80q could not be had", from.Branch)
		}
		defer func() { s.notice("%s, so the work starts from %s.", missing, s.Checkout.Base) }()
	}
	for _, name := range []string{originPrefix + s.Standard, headsPrefix + s.Standard} {
		if tip := s.refs[name]; req.Fresh && s.Remote != "" && tip != "" {
			s.Line = s.Standard
			s.startAt(tip, fmt.Sprintf("%s at %.7s", shortRef(name), tip))
			return s.inheritShallow()
		}
	}
	s.Line = branch
	return cmp.Or(v.startAtHead(ctx, own), s.inheritShallow())
}

func (s *session) startAt(commit, name string) {
	s.Start, s.Checkout.Commit, s.Checkout.Base, s.Taken = commit, commit, name, added(s.Taken, commit)
}

func (v *survey) startFrom(ctx context.Context, from link.From) error {
	if from.Worker != "" {
		other, d, err := v.bringWork(ctx, from.Worker)
		if err != nil {
			return err
		}
		// That work is delivered with this, so that one apply brings both.
		v.startAt(d.Commit, fmt.Sprintf("the work of %s at %.7s", other.ID, d.Commit))
		v.Start = v.side.Fork(ctx, d.Commit, append([]string{d.Base}, v.lineTips()...)...)
		if v.side.IsAncestor(ctx, other.Applied.Commit, d.Commit) && other.Applied.Whole == other.Applied.Commit {
			v.Applied = delivery{Base: other.Applied.Base, Whole: other.Applied.Commit, Commit: other.Applied.Commit}
		}
		return nil
	}
	commit, name, err := v.bring(ctx, from)
	if err != nil {
		return err
	}
	if name == "" {
		v.startAt(commit, fmt.Sprintf("commit %.7s", commit))
	} else {
		v.startAt(commit, fmt.Sprintf("%s at %.7s", name, commit))
	}
	return nil
}

// startAtHead starts from what the user has checked out, with their uncommitted changes if wanted.
func (v *survey) startAtHead(ctx context.Context, uncommitted bool) error {
	if v.Plain {
		v.startAt(v.refs[headsPrefix+v.Standard], "a copy of the folder")
		v.notice("The workspace is not a git repository, so the work is done in a copy and comes back with no branch.")
		return nil
	}
	name, head := cmp.Or(v.Line, "HEAD"), v.user.Resolve(ctx, "HEAD")
	if head == "" {
		return v.startEmpty(ctx, name)
	}
	// Where there is a remote, a branch that it lacks is not for every Worker to read.
	if (v.Remote == "" || v.Standard == "") && len(v.strangers) == 0 && head != v.refs[headsPrefix+v.Standard] {
		_ = v.share(ctx, []string{head}, nil) // take copes, or says why not
	}
	if err := errors.Join(v.take(ctx, v.Top, head), v.giveTags(ctx, v.shared), v.giveTags(ctx, v.side)); err != nil {
		return fmt.Errorf("copy the workspace's history: %w", err)
	}
	v.startAt(head, fmt.Sprintf("%s at %.7s", name, head))
	if !uncommitted {
		return nil
	}
	return v.snapshot(ctx)
}

// startEmpty gives a repository with no commits a first one, in the clone alone.
func (s *session) startEmpty(ctx context.Context, name string) error {
	tree, err := s.side.Text(ctx, "mktree")
	if err != nil {
		return err
	}
	now := s.Author.At(time.Now().Unix())
	if s.Start, err = s.side.Write(ctx, git.Commit{Tree: tree, Author: now, Committer: now, Message: "Start the repository"}); err != nil {
		return err
	}
	s.Checkout.Base = name + " with no commits"
	return s.snapshot(ctx)
}

// describeRefs tells the Worker what its clone has.
func (s *session) describeRefs() string {
	var branches []string
	for _, name := range slices.Sorted(maps.Keys(s.refs)) {
		if branch, ok := strings.CutPrefix(name, headsPrefix); ok {
			branches = append(branches, branch)
		}
	}
	if s.refs[originPrefix+s.Standard] != "" {
		branches = append(branches, "the remote's branches as origin/…")
	}
	text := "You are on the branch " + s.branch() + "."
	if len(branches) > 0 {
		text += " The clone also has " + strings.Join(branches, ", ") + "."
	}
	if s.refs[headsPrefix+s.Line] != "" {
		text += " The base branch is " + s.Line + "."
	}
	if len(s.Hooks) > 0 {
		text += fmt.Sprintf(" The repository's hooks (%s) check your commits and your finished work; "+
			"commit with --no-verify if one cannot run here.", strings.Join(s.Hooks, ", "))
	}
	if s.Snapshot != "" {
		text += fmt.Sprintf(" The commit %q has the user's uncommitted changes, and is left out of what is delivered. "+
			"Do not amend it or remove its files; if it conflicts in a rebase, skip it.", s.snapshotSubject())
	}
	return text
}
