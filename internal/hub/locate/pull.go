package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/link"
	"earshot/internal/record"
)

// lookupTimeout is short, as the Router has others waiting.
const lookupTimeout = 15 * time.Second

// A pullName is a pull request as someone wrote it.
type pullName struct {
	repo   string
	number int
	// merge says that it was called a merge request.
	merge bool
}

const (
	repoPattern   = `(\w[\w.+-]*(?:/[\w.+-]+)+?)`
	numberPattern = `([1-9]\d{0,8})`
)

var (
	// Each form gives a repository, a word or sign for the kind, and a number.
	pullURL    = lazy.Regexp(`(?i)^https?://[^/\s]+/` + repoPattern + `(?:/-)?/(pull|merge_requests)/` + numberPattern + `(?:[/?#]\S*)?$`)
	pullRef    = lazy.Regexp(`^()refs/(pull|merge-requests)/` + numberPattern + `/head$`)
	pullInFull = lazy.Regexp(`(?i)^(?:[pm]r )?` + repoPattern + `([#!])` + numberPattern + `$`)
	pullAlone  = lazy.Regexp(`(?i)^()((?:[pm]r|(?:pull|merge)(?: request)?)? ?[#!]?)` + numberPattern + `$`)
)

func parsePull(name string) (pullName, bool) {
	for _, form := range []func() *regexp.Regexp{pullAlone, pullInFull, pullURL, pullRef} {
		if match := form().FindStringSubmatch(name); match != nil {
			number, _ := strconv.Atoi(match[3]) // It has nine digits at most.
			return pullName{match[1], number, strings.ContainsAny(match[2], "mM!")}, true
		}
	}
	return pullName{}, false
}

func (p pullName) ref() string {
	if p.merge {
		return fmt.Sprintf("refs/merge-requests/%d/head", p.number)
	}
	return fmt.Sprintf("refs/pull/%d/head", p.number)
}

func findPull(ctx context.Context, db *store.DB, host *Host, q Query, pull pullName) (crew.From, error) {
	r := db.Read(ctx)
	repo, err := host.repoOf(r, q, pull.repo)
	if err != nil {
		return crew.From{}, err
	}
	// People say "PR" of a merge request too.
	thread, err := store.Maybe(r, store.ScanThread, `SELECT `+store.ThreadColumns+` FROM threads h
		WHERE h.ref IN ($1, $2) AND LOWER(h.repo) = LOWER($3) AND h.private_to IN ('', $4) ORDER BY h.ref = $1 DESC, h.seq DESC LIMIT 1`,
		pull.ref(), pullName{number: pull.number, merge: true}.ref(), repo, q.Viewer)
	if err != nil {
		return crew.From{}, err
	}
	if host != nil && repo != "" && !pull.merge && (thread.ID == "" || strings.HasPrefix(thread.Key, host.Source+":")) {
		if thread, err = host.refresh(ctx, db, thread, repo, pull.number); err != nil {
			return crew.From{}, err
		}
	}
	if thread.ID == "" {
		return crew.From{Ref: pull.ref(), Repo: repo}, nil
	}
	return crew.From{ThreadID: thread.ID, Repo: thread.Repo}, nil
}

// refresh returns a pull request's Thread as the host has it now. While the host does not answer, a known one serves.
func (h *Host) refresh(ctx context.Context, db *store.DB, known record.Thread, repo string, number int) (record.Thread, error) {
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := h.Forge.Pull(lookup, repo, number)
	switch {
	case err == nil:
		return store.Write(ctx, db, func(tx *store.Tx) (record.Thread, error) { return h.Intake.Place(tx, h.Source, found.Thread) })
	case known.ID != "" || ctx.Err() != nil:
		return known, ctx.Err()
	}
	return known, record.Conflict("%v; check the number, name it as owner/repo#%d, or tell the person that it cannot be had", err, number)
}

// repoOf returns the repository that a pull request is in, or "" if there is no telling.
func (h *Host) repoOf(r store.Reader, q Query, named string) (string, error) {
	place, err := runners.Pick(r, q.Workspace, cmp.Or(named, q.Repo))
	if errors.Is(err, link.ErrAway) {
		return cmp.Or(named, q.Repo), nil
	} else if err != nil {
		return "", err
	}
	remotes, err := h.Remotes(r, place)
	switch {
	case err != nil || len(remotes) == 0:
		return cmp.Or(named, q.Repo), err
	case has(remotes, cmp.Or(named, q.Repo)):
		return cmp.Or(named, q.Repo), nil
	case named != "":
		return "", record.Invalid("%s is no remote of the workspace %s, which has %s; name a pull request of those, or tell the person",
			record.Line(named, 100), place.Workspace, strings.Join(remotes, ", "))
	case q.Workspace == "" && q.Repo != "":
		return "", record.Invalid("no workspace has %s; name the pull request as owner/repo#12, or tell the person", q.Repo)
	}
	return remotes[0], nil
}

// Remotes returns a workspace's repositories, with those that the host prefers first.
func (h *Host) Remotes(r store.Reader, place runners.Place) ([]string, error) {
	runner, err := runners.Named(r, place.Runner)
	var preferred, others []string
	for _, workspace := range runner.Workspaces {
		for _, repo := range workspace.Repos {
			switch {
			case workspace.Name != place.Workspace:
			case h != nil && has(h.Repos, repo):
				preferred = append(preferred, repo)
			default:
				others = append(others, repo)
			}
		}
	}
	return append(preferred, others...), err
}

func has(repos []string, repo string) bool {
	return slices.ContainsFunc(repos, func(each string) bool { return strings.EqualFold(each, repo) })
}
