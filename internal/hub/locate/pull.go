package locate

import (
	"context"
	"fmt"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// lookupTimeout is short, as the Router has others waiting.
const lookupTimeout = 15 * time.Second

func pullRef(number int, merge bool) string {
	if merge {
		return fmt.Sprintf("refs/merge-requests/%d/head", number)
	}
	return fmt.Sprintf("refs/pull/%d/head", number)
}

// PullNumber returns the number of the pull request whose Thread this is, or 0.
func PullNumber(thread record.Thread) int {
	if !store.IsPullRef(thread.Ref) {
		return 0
	}
	pull, _ := parseItem(thread.Ref)
	return pull.number
}

// findPull takes "#12" for a merge request too, as an issue has no code.
func findPull(ctx context.Context, db *store.DB, hosts Hosts, q Query, pull itemName) (crew.From, error) {
	r := db.Read(ctx)
	repo, err := hosts.repoOf(r, q, pull)
	if err != nil {
		return crew.From{}, err
	}
	ref := pullRef(pull.number, pull.merge)
	if repo.Host != nil {
		ref = pullRef(pull.number, repo.Host.MergeRequests)
	}
	// A GitLab with no token is not among the hosts, yet has its Threads. People say "PR" of those too.
	other := ref
	if pull.server == "" && hosts.merging() == nil {
		other = pullRef(pull.number, true)
	}
	thread, err := store.Maybe(r, store.ScanThread, `SELECT `+store.ThreadColumns+` FROM threads h
		WHERE h.ref IN ($1, $2) AND LOWER(h.repo) = LOWER($3) AND h.private_to IN ('', $4) ORDER BY h.ref = $1 DESC, h.seq DESC LIMIT 1`,
		ref, other, repo.Name, q.Viewer)
	if err != nil {
		return crew.From{}, err
	}
	if repo.Host != nil && repo.Name != "" && (thread.ID == "" || hosts.OfThread(thread) == repo.Host) {
		if thread, err = refresh(ctx, db, thread, Item{Repo: repo, Number: pull.number, Pull: true}); err != nil {
			return crew.From{}, err
		}
	}
	if thread.ID == "" {
		return crew.From{Ref: ref, Repo: repo.Name}, nil
	}
	return crew.From{ThreadID: thread.ID, Repo: thread.Repo}, nil
}

// refresh returns a pull request's Thread as the host has it now. While the host does not answer, a known one serves.
func refresh(ctx context.Context, db *store.DB, known record.Thread, pull Item) (record.Thread, error) {
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	h := pull.Host
	found, err := h.Forge.Pull(lookup, pull.Name, pull.Number)
	switch {
	case err == nil:
		return store.Write(ctx, db, func(tx *store.Tx) (record.Thread, error) { return h.Intake.Place(tx, h.Source, found.Thread) })
	case known.ID != "" || ctx.Err() != nil:
		return known, ctx.Err()
	}
	return known, record.Conflict("%v; check the number, name it as owner/repo#%d, or tell the person that it cannot be had",
		err, pull.Number)
}
