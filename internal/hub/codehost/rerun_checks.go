package codehost

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxReruns is for one commit, or a failure that wakes an agent to run it again would never end.
const maxReruns = 3

// reruns are those of one commit: for each call, the runs that it starts again, and the attempt that each was at.
// They are stored first, so a call that is repeated after a crash can tell which it has started.
type reruns map[string]map[string]string

func (a *asker) rerunChecks(ctx context.Context, args itemArg) (agent.Result, error) {
	t, err := a.findChecked(ctx, strings.TrimSpace(args.Item))
	if err != nil {
		return agent.Result{}, err
	}
	checks, err := a.checksOf(ctx, t)
	if err != nil {
		return agent.Result{}, err
	}
	key, failed := "reruns/v1/"+store.Fingerprint(t.host.Source, strings.ToLower(t.Repo), t.Head), failedRuns(checks)
	earlier, err := loadReruns(a.DB.Read(ctx), key)
	if err != nil {
		return agent.Result{}, err
	}
	wanted := earlier[a.call.ID]
	if wanted == nil {
		wanted = failed
	}
	if len(wanted) == 0 {
		return agent.Result{}, record.Conflict("nothing was run again. Checks of %s at %.7s: %s Only the host's own CI of a push or a pull "+
			"request can be run again from here, once its run has ended. Only a person can allow one that awaits approval",
			t, t.Head, checkCounts(checks))
	}
	if err := a.permit(ctx, fmt.Sprintf("Run the failed checks of %s at %.7s again.", t, t.Head), false); err != nil {
		return agent.Result{}, err
	}
	if err := a.saveRerun(ctx, key, wanted); err != nil {
		return agent.Result{}, err
	}
	for i, run := range slices.Sorted(maps.Keys(wanted)) {
		if now, still := failed[run]; !still || now != wanted[run] {
			continue
		}
		_, err := ask(ctx, a, func(ctx context.Context) (any, error) { return nil, api(t.host).Rerun(ctx, t.Repo, run) })
		if i == 0 && errors.As(err, new(hostRefusal)) {
			return agent.Result{}, errors.Join(err, a.saveRerun(ctx, key, nil))
		} else if err != nil {
			return agent.Result{}, fmt.Errorf("%w\nOf %d runs, %d were started before that", err, len(wanted), i)
		}
	}
	return agent.Result{Text: fmt.Sprintf("Started the failed jobs of %s at %.7s again (runs: %d). There is no result yet. "+
		"Another failure comes as an event; a pass wakes nobody, so do not wait for it.", t, t.Head, len(wanted))}, nil
}

// findChecked returns an open pull request, or a commit that has a Thread. A Worker's own pull request comes first.
func (a *asker) findChecked(ctx context.Context, name string) (target, error) {
	r := a.DB.Read(ctx)
	for _, thread := range slices.Backward(a.threads) {
		if name == "" && thread.Head != "" {
			name = thread.ID
		}
	}
	if record.ThreadPrefix.Names(name) {
		thread, err := store.Visible(r, a.Viewer, record.ThreadPrefix, name, store.Thread)
		if err != nil {
			return target{}, err
		}
		if thread.Head != "" && !store.IsPullRef(thread.Ref) {
			repo, err := a.hosts.Repo(r, a.query("").In(thread))
			commit := channel.Item{Ref: channel.Ref{Repo: repo.Name}, Name: "the commit", Head: thread.Head}
			return target{repo.Host, commit}, err
		}
	}
	t, err := a.find(ctx, name, true)
	if err == nil && t.Closed {
		err = record.Conflict("nothing was run again: %s is closed", t)
	}
	return t, err
}

// failedRuns returns the runs that have ended with a job that failed, and the attempt that each is at.
func failedRuns(checks []channel.Check) map[string]string {
	runs := map[string]string{}
	for _, check := range inState(checks, channel.CheckFailed) {
		runs[check.Run] += check.Attempt + " "
	}
	for _, check := range inState(checks, channel.CheckRunning) {
		delete(runs, check.Run)
	}
	delete(runs, "")
	return runs
}

func loadReruns(r store.Reader, key string) (reruns, error) {
	all := reruns{}
	stored, err := store.Setting(r, key)
	if err == nil && stored != "" {
		err = json.Unmarshal([]byte(stored), &all)
	}
	return all, err
}

// saveRerun counts this call towards the commit's limit or, with no runs, takes that back.
func (a *asker) saveRerun(ctx context.Context, key string, runs map[string]string) error {
	return a.call.Write(ctx, func(tx *store.Tx) error {
		all, err := loadReruns(tx, key)
		if err != nil {
			return err
		}
		if delete(all, a.call.ID); len(all) >= maxReruns {
			return record.Refuse(record.ErrTooMany, "not run again: Earshot has done that %d times for this commit, which is its limit. "+
				"Find the cause, or tell a person", maxReruns)
		}
		if runs != nil {
			all[a.call.ID] = runs
		}
		stored, _ := json.Marshal(all) // It has only strings.
		return store.SaveSetting(tx, key, string(stored))
	})
}
