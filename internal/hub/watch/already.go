package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// lookupTime is short, as the Router has others waiting.
const lookupTime = 10 * time.Second

// A standing is how an issue or a pull request stood on its host when a watch was asked for.
type standing struct {
	// facts are the kinds that have happened and still hold.
	facts []record.Kind
	url   string
	// hosted says that there is a host to ask, and asked that it answered.
	hosted, asked bool
	// doubt tells the asker what could not be found out, and unread which checks cannot be read.
	doubt, unread string
}

// lookUp asks the code host about a watch's target, and stores its Thread. If the host is away, the store's knowledge serves.
func (k *Keeper) lookUp(ctx context.Context, w *Watch) (now standing, _ error) {
	host := k.Hosts().Serving(w.source, w.Repo)
	if now.hosted = host != nil; w.Number == 0 || w.Repo == "" || host == nil {
		return now, nil
	}
	reader, ok := host.Forge.(channel.Reader)
	if !ok {
		return now, nil
	}
	limited, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	item, err := reader.Item(limited, channel.Ref{Repo: w.Repo, Number: w.Number, Sort: w.likelySort()})
	if err != nil {
		now.doubt = "The code host did not say how it stands, so that may have happened already."
		if errors.As(err, new(channel.Permanent)) && !errors.Is(err, channel.ErrDenied) {
			now.doubt = "The code host knows no such thing yet, so check the number."
		}
		return now, ctx.Err()
	}
	w.Sort, w.source, now.url, now.asked = item.Sort, host.Source, item.URL, true
	switch {
	case item.Merged:
		now.facts = []record.Kind{merged}
	case item.Closed:
		now.facts = []record.Kind{happening(item.Sort, "closed")}
	case item.Sort == channel.SortPull:
		k.readOpen(limited, reader, *w, item, &now)
	}
	return now, k.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := k.Intake.Place(tx, host.Source, item.Thread)
		return err
	})
}

// readOpen adds those of a watch's kinds that hold for an open pull request. One that cannot be looked up is waited for.
func (k *Keeper) readOpen(ctx context.Context, reader channel.Reader, w Watch, pull channel.Item, now *standing) {
	if slices.Contains(w.Kinds, record.KindCIPassed) {
		checks, err := reader.Checks(ctx, pull)
		if err != nil {
			now.doubt = "Its checks could not be read, so they may have passed already."
		} else if passed, unread := channel.Passed(checks); passed {
			now.facts, now.unread = append(now.facts, record.KindCIPassed), unread
		} else if i := slices.IndexFunc(checks, func(c channel.Check) bool { return c.State == channel.CheckUnread }); i >= 0 {
			now.doubt = "It can only tell you when the checks that Earshot can read have passed, and starts no task then. " + checks[i].Name
		}
	}
	if slices.Contains(w.Kinds, approved) {
		comments, err := reader.Comments(ctx, pull)
		comments = slices.DeleteFunc(comments, func(c channel.Comment) bool {
			return c.Verdict == "" || c.Verdict == "reviewed" || !k.Intake.Trusts(w.source, c.Author)
		})
		if err != nil {
			now.doubt = sentences(now.doubt, "Its reviews could not be read, so it may be approved already.")
		} else if len(comments) > 0 && comments[len(comments)-1].Verdict == "approved" {
			now.facts = append(now.facts, approved)
		}
	}
}

// likelySort is for a host that numbers issues and pull requests apart.
func (w Watch) likelySort() channel.Sort {
	sorts := []channel.Sort{w.Sort}
	for _, name := range w.Kinds {
		sorts = append(sorts, sortOf(name))
	}
	if pull, issue := slices.Contains(sorts, channel.SortPull), slices.Contains(sorts, channel.SortIssue); w.Sort != "" || pull == issue {
		return w.Sort
	} else if pull {
		return channel.SortPull
	}
	return channel.SortIssue
}

// past returns what has happened to a watch's issue or pull request already. It is read in the write that
// stores the watch, so an event is either found here or shown to the watch.
func (w *Watch) past(r store.Reader, now standing) (s intake.Sighting, _ error) {
	if w.Number == 0 {
		return s, nil
	}
	threads, err := store.All(r, store.ScanThread, `SELECT `+store.ThreadColumns+` FROM threads h
		WHERE (h.key LIKE $1 OR h.key LIKE $2) AND h.repo <> '' AND h.private_to = '' AND NOT h.forgotten ORDER BY h.seq`,
		fmt.Sprintf("%%#%d", w.Number), fmt.Sprintf("%%!%d", w.Number))
	threads = slices.DeleteFunc(threads, func(t record.Thread) bool { return !w.covers(targetOf(t)) })
	if err != nil || len(threads) == 0 {
		return s, err
	}
	s.Thread = threads[max(0, slices.IndexFunc(threads, func(t record.Thread) bool { return targetOf(t).Sort == w.likelySort() }))]
	if found := targetOf(s.Thread); cmp.Or(w.likelySort(), found.Sort) == found.Sort {
		w.Sort = found.Sort
	}
	s.Facts, s.Trigger = now.facts, record.Trigger{URL: now.url}
	last, err := lastWord(r, s.Thread)
	// The store's close is newer than a look-up that found none.
	fact := intake.FactOf(last.Kind)
	// One stored pass says nothing of the other checks, which only the host knows.
	telling := fact != record.KindCIFailed && (fact != record.KindCIPassed || !now.hosted)
	if telling && last.ID != "" && (!now.asked || closes(fact) && !slices.ContainsFunc(now.facts, closes)) {
		s.Facts, s.Trigger = []record.Kind{fact}, last
	}
	if w.fact(s) == record.KindCIPassed {
		s.Unread = now.unread
	}
	if len(w.Kinds) == 1 && opens(w.Kinds[0]) {
		s.Facts = append(s.Facts, happening(targetOf(s.Thread).Sort, "opened"))
	}
	return s, err
}

// lastWord returns the event that closed a Thread or, for an open one, a result of CI on its head: a failure if there is any.
func lastWord(r store.Reader, thread record.Thread) (record.Trigger, error) {
	return store.Maybe(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t WHERE t.thread_id = $1 AND NOT t.forgotten
		AND ($2 AND t.kind IN ('pr_merged', 'mr_merged', 'pr_closed', 'mr_closed', 'issue_closed')
			OR NOT $2 AND t.kind IN ('ci_passed', 'ci_failed') AND t.commit_sha = $3)
		ORDER BY t.kind = 'ci_failed' DESC, t.seq DESC LIMIT 1`, thread.ID, thread.Closed, thread.Head)
}

// lastRelease tells of the latest release, as only the asker knows whether that is the one they mean.
func (w Watch) lastRelease(r store.Reader) (string, error) {
	if w.Repeat || !slices.Contains(w.Kinds, release) {
		return "", nil
	}
	last, err := store.Maybe(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.thread_id IN (SELECT id FROM threads WHERE general AND repo <> '' AND LOWER(repo) = LOWER($1))
		AND t.kind = $2 AND t.gate <> $3 AND NOT t.forgotten AND t.created > now_ms() - 86400000 ORDER BY t.seq DESC LIMIT 1`,
		w.Repo, release, record.StoreOnly)
	if last.ID == "" || err != nil {
		return "", err
	}
	return fmt.Sprintf("It waits for the next release. One came at %s, so say that: %s.", window.Clock(last.Time), window.Line(last)), nil
}
