package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// allRuns lists runs by the time of their creation, newest first. It has no filter: with any,
// GitHub answers from a search index, which lacks new runs and has old states, at times for days.
const allRuns = "/actions/runs?per_page=100"

const (
	// usualLag is how far the plain list is read past a commit's oldest run, and longLag how far while none is found.
	usualLag, longLag = time.Hour, 24 * time.Hour
	// maxRecent bounds the runs of other commits that are read on the way.
	maxRecent = 1000
)

// runsOf returns a commit's runs as they are now, newest first. The plain list has
// the recent ones. For older ones the index gives the IDs, and nothing else is believed.
func (c *Channel) runsOf(ctx context.Context, repo, sha string) (runs []workflowRun, _ error) {
	var indexed []workflowRun
	var cut error
	for path, read := allRuns, 0; ; {
		var page struct {
			Runs []workflowRun `json:"workflow_runs"`
		}
		answer, err := c.call(ctx, repo, forge.Request{Path: path}, &page)
		if err != nil {
			return nil, err
		}
		for _, run := range page.Runs {
			// A run that is created meanwhile moves others to the next page.
			if run.HeadSHA == sha && !hasRun(runs, run.ID) {
				runs = append(runs, run)
			}
		}
		if path = answer.Next; path == "" || len(page.Runs) == 0 {
			return runs, nil
		}
		if read == 0 {
			indexed, cut = listIn[workflowRun](ctx, c, repo, allRuns+"&head_sha="+sha, "workflow_runs")
			if cut != nil && !errors.Is(cut, channel.ErrPartial) {
				return nil, cut
			}
		}
		now, oldest := forge.ServerTime(answer.Header), page.Runs[len(page.Runs)-1].CreatedAt
		enough := now.Add(-usualLag)
		if len(runs) > 0 {
			enough = runs[len(runs)-1].CreatedAt.Add(-usualLag)
		} else if len(indexed) == 0 {
			enough = now.Add(-longLag)
		}
		if read += len(page.Runs); oldest.Before(enough) || read >= maxRecent {
			if now.Sub(oldest) < usualLag {
				cut = channel.ErrPartial
			}
			break
		}
	}
	indexed = slices.DeleteFunc(indexed, func(run workflowRun) bool { return hasRun(runs, run.ID) })
	all := slices.SortedFunc(slices.Values(slices.Concat(runs, indexed)), func(a, b workflowRun) int { return cmp.Compare(b.ID, a.ID) })
	newest := latest(all)
	for i, run := range all {
		if hasRun(indexed, run.ID) && hasRun(newest, run.ID) {
			all[i] = workflowRun{} // a conclusion of null would leave the old one
			if err := c.get(ctx, repo, fmt.Sprintf("/actions/runs/%d", run.ID), &all[i]); err != nil {
				return nil, err
			}
		}
	}
	return all, cut
}

func hasRun(runs []workflowRun, id int64) bool {
	return slices.ContainsFunc(runs, func(run workflowRun) bool { return run.ID == id })
}

// latest keeps the newest run of each workflow, which is listed first and stands for the earlier ones.
func latest(runs []workflowRun) []workflowRun {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(runs), func(run workflowRun) (earlier bool) {
		series := run.series() + run.Event
		earlier, seen[series] = seen[series], true
		return earlier
	})
}
