package tools

import (
	"cmp"
	"context"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A target is where a Worker's work goes.
type target struct {
	host               *locate.Host
	repo, branch, base string
	// pull is zero if one is yet to be opened.
	pull channel.Pull
}

// fingerprint binds an approval to one commit going there.
func (to target) fingerprint(commit string) string {
	return store.Fingerprint("push", strings.ToLower(to.repo), to.branch, to.base, commit)
}

func ownBranch(w record.Worker) string { return "earshot/" + w.ID }

// findTarget goes by where the Worker was started. The model names
// no repository and no branch to push.
func findTarget(ctx context.Context, r store.Reader, hosts locate.Hosts, w record.Worker, args publishArgs) (target, error) {
	earlier, err := crew.PullOf(r, w.ID)
	if err != nil {
		return target{}, err
	}
	thread, base, err := startOf(r, w, earlier)
	if err != nil {
		return target{}, err
	}
	repo, err := repoFor(r, hosts, w, thread)
	if err != nil {
		return target{}, err
	}
	to := target{host: repo.Host, repo: repo.Name, branch: ownBranch(w), base: cmp.Or(args.Base, base)}
	inPlace := args.InPlace || earlier.ThreadID != "" || thread.Author == intake.OwnAuthor
	if number := locate.PullNumber(thread); number != 0 {
		pull, err := to.host.Forge.Pull(ctx, to.repo, number)
		switch {
		case err != nil:
			return to, fromForge(ctx, err)
		case inPlace && pull.Closed:
			return to, record.Conflict("%s is closed, so nothing more is pushed to it; report instead", pull.URL)
		case inPlace && pull.Fork:
			return to, record.Forbidden("%s is from a fork, which Earshot never pushes to; leave in_place out", pull.URL)
		case inPlace:
			return target{to.host, to.repo, pull.Branch, pull.Base, pull}, nil
		case !pull.Fork && !pull.Closed:
			to.base = cmp.Or(to.base, pull.Branch)
		}
	} else if inPlace {
		return to, record.Invalid("you were not started on a pull request; leave in_place out")
	} else {
		to.base = cmp.Or(to.base, thread.Branch)
	}
	// This also shows, before anything is pushed, that the token reaches the repository.
	standard, err := to.host.Forge.DefaultBranch(ctx, to.repo)
	if err != nil {
		return to, fromForge(ctx, err)
	}
	to.base = cmp.Or(to.base, standard)
	return to, nil
}

// startOf returns the Thread whose code a Worker's work follows, and the branch that it was told to start from, if any.
func startOf(r store.Reader, w record.Worker, earlier crew.Pull) (thread record.Thread, branch string, err error) {
	if earlier.ThreadID != "" {
		thread, err = store.Thread(r, earlier.ThreadID)
		return thread, "", err
	}
	from, err := crew.FromOf(r, w.ID)
	if err != nil {
		return thread, "", err
	}
	if thread, err = crew.CodeThread(r, w); err != nil {
		return thread, "", err
	}
	if err := checkAsked(r, w, thread); err != nil {
		return thread, "", err
	}
	if from.ThreadID != "" {
		if thread, err = store.Thread(r, from.ThreadID); err != nil {
			return thread, "", err
		}
		if err := checkAsked(r, w, thread); err != nil {
			return thread, "", err
		}
	}
	// Work that goes on from another Worker's belongs on the same branch.
	for from.Worker != "" && err == nil {
		from, err = crew.FromOf(r, from.Worker)
	}
	return thread, strings.TrimPrefix(strings.TrimPrefix(from.Branch, "refs/heads/"), "origin/"), err
}

// checkAsked keeps a Worker from publishing for a person's branch, merely
// because its CI failed or it was asked for a review. A person's word or a rule's start allows it.
func checkAsked(r store.Reader, w record.Worker, thread record.Thread) error {
	if thread.Head == "" || intake.Ours(thread) {
		return nil
	}
	if reviews, err := crew.OnlyReviews(r, w.ID); err != nil || reviews {
		return cmp.Or(err, record.Forbidden("you were asked for a review, and nobody has asked for a push; suggest the change with `review`"))
	}
	asked, err := crew.WasGiven(r, w.ID, func(kind record.Kind) bool { return kind.IsRequest() || kind == crew.KindSchedule })
	if err != nil || asked {
		return err
	}
	ruled, err := store.Exists(r, `SELECT 1 FROM decisions WHERE trigger_id = $2 AND worker_id = $1 AND step_id = ''`, w.ID, w.Origin)
	if err != nil || ruled {
		return err
	}
	return record.Forbidden("this is a person's branch, and nobody has asked for a push. " +
		"Report the cause and the fix that you suggest; your work is delivered as a local branch, and they can ask for more")
}

// repoFor returns the Thread's repository, or else that of the Worker's workspace.
func repoFor(r store.Reader, hosts locate.Hosts, w record.Worker, thread record.Thread) (locate.Repo, error) {
	repos := []locate.Repo{{Host: hosts.OfThread(thread), Name: thread.Repo}}
	if thread.Repo == "" {
		var err error
		if repos, err = hosts.Remotes(r, runners.PlaceOf(w)); err != nil {
			return locate.Repo{}, err
		}
	}
	switch {
	case len(repos) == 0:
		return locate.Repo{}, record.Invalid("the workspace has no remote on a code host; report the local branch instead")
	case repos[0].Host == nil:
		return locate.Repo{}, record.Invalid("Earshot has no token for the code host of %s; report the local branch instead", repos[0].Name)
	}
	return repos[0], nil
}
