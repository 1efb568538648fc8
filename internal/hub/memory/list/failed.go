package list

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A failure is the repeats of one thing, newest first.
type failure struct {
	repeats []record.Trigger
	thread  record.Thread
}

// failures are the sources of the section: CI and deployments, hooks that woke someone, and Earshot's own alerts.
// A proposed Note has its alert too, but it only waits.
var failures = []struct {
	kinds     []string
	condition string
}{
	{[]string{string(record.KindCIFailed), "deployment_failed"}, ""},
	{[]string{"deployment"}, isFailedDeployment},
	{[]string{"webhook"}, isWaking},
	{[]string{string(record.KindNotice)}, `EXISTS (SELECT 1 FROM alerts WHERE trigger_id = t.id AND kind <> '` + string(notes.Proposed) + `')`},
}

func failed(f filter) (Page, error) {
	since, until := f.period.Millis()
	items, err := all(f.r, scanWorker, sql(`SELECT `+workerColumns+` ? AND w.updated >= ? AND w.updated < ? ORDER BY w.updated DESC LIMIT ?`,
		f.workerRows([]string{string(record.WorkerFailed)}), since, until, maxGathered))
	if err != nil {
		return Page{}, err
	}
	for i, w := range items {
		items[i].at = position{time: w.Time.UnixMilli(), id: w.ID}
	}
	over := len(items) == maxGathered
	var found []record.Trigger
	for _, source := range failures {
		scans, err := f.scans(source.kinds, source.condition, few)
		if err != nil {
			return Page{}, err
		}
		some, err := f.newest(scans, top, maxGathered)
		if err != nil {
			return Page{}, err
		}
		found, over = append(found, some...), over || len(some) == maxGathered
	}
	folded, err := fold(f.r, found)
	if err != nil {
		return Page{}, err
	}
	for _, each := range folded {
		item := triggerItem(each.repeats[0])
		// Its place is that of its first time, which a repeat does not move.
		item.Count, item.at = len(each.repeats), positionOf(each.repeats[len(each.repeats)-1])
		items = append(items, item)
	}
	p := f.gathered(items, over)
	return p, store.Fill(f.r, p.Items, func(_ store.Reader, item Item) (_ Item, err error) {
		if each, ok := folded[item.ID]; ok {
			item.Since, err = f.sequel(*each)
		}
		return item, err
	})
}

// fold joins the failures of one pull request, one branch or one alert. It returns them by the ID of their latest.
func fold(r store.Reader, found []record.Trigger) (_ map[string]*failure, err error) {
	threads, bySubject, byLatest := map[string]record.Thread{}, map[string]*failure{}, map[string]*failure{}
	for _, t := range found {
		h, known := threads[t.ThreadID]
		if !known {
			if h, err = store.Thread(r, t.ThreadID); err != nil {
				return nil, err
			}
			threads[h.ID] = h
		}
		subject := h.ID
		switch {
		case t.Kind == record.KindCIFailed && isBranch(h):
			subject = strings.ToLower(h.Repo) + " " + h.Branch
		case t.Kind == record.KindNotice || t.Kind == "webhook":
			// One Thread can have many different alerts.
			subject += " " + varying().ReplaceAllString(t.Summary, "")
		}
		if subject += " " + string(t.Kind); bySubject[subject] == nil {
			bySubject[subject] = &failure{thread: h}
			byLatest[t.ID] = bySubject[subject]
		}
		bySubject[subject].repeats = append(bySubject[subject].repeats, t)
	}
	return byLatest, nil
}

// varying matches what differs between the repeats of one alert: IDs, and numbers that are not part of a name.
var varying = lazy.Regexp(`\b[a-z]{3}_\w+|(^|[ =:(])[\d.:]+`)

// isBranch reports whether a Thread is that of one commit on a branch, whose next commit will have another.
func isBranch(h record.Thread) bool {
	return h.Branch != "" && h.Base == "" && !store.IsPullRef(h.Ref)
}

// How far back from now a pass is looked for.
const latestCommits, latestResults = 50, 300

// sequel says what has become of a failure, if that is known.
func (f filter) sequel(each failure) (string, error) {
	last, h := each.repeats[0], each.thread
	if last.Kind == record.KindNotice {
		return store.Optional[string](f.r, `SELECT 'dismissed' FROM alerts WHERE trigger_id = $1 AND dismissed`, last.ID)
	}
	if last.Kind != record.KindCIFailed {
		return "", nil
	}
	since, threads := last.Time.UnixMilli(), sql(`?`, h.ID)
	if isBranch(h) {
		threads = sql(`SELECT h.id FROM threads h WHERE h.private_to = ? AND h.updated >= ? AND h.repo || '' = ? AND h.branch = ?
			AND h.base = '' ORDER BY h.updated DESC LIMIT ?`, h.PrivateTo, since, h.Repo, h.Branch, latestCommits)
	}
	later, err := all(f.r, scanBrief, sql(`SELECT `+briefColumns+` FROM triggers t WHERE t.thread_id IN (?) AND ? AND t.created + 0 >= ?
		AND t.kind || '' IN ('ci_passed', 'ci_failed') ORDER BY t.created + 0 DESC, t.seq DESC LIMIT ?`,
		threads, f.sees("t"), since, latestResults))
	if err != nil {
		return "", err
	}
	later = slices.DeleteFunc(later, func(t record.Trigger) bool { return positionOf(t).compare(positionOf(last)) <= 0 })
	if pass := passOf(append(later, each.repeats...)); pass != "" {
		return "passed since: " + pass, nil
	}
	state, err := store.Optional[string](f.r, `SELECT `+threadState+` || ' since' FROM threads h WHERE h.id = $1 AND h.closed`, h.ID)
	return cmp.Or(state, "no pass since"), err
}

// passOf returns the result that ended the failures among some results, newest first, or "". The check that failed last must
// itself have passed: that the linter did says nothing of the tests. So must the others that failed on the commit of that pass.
func passOf(results []record.Trigger) string {
	passes := map[string]record.Trigger{}
	var ending record.Trigger
	for _, t := range results {
		pass, passed := passes[checkName(t)]
		switch {
		case t.Kind == record.KindCIPassed:
			passes[checkName(t)] = t
		case ending.ID == "" && passed:
			ending = pass
		case ending.ID == "" || !passed && t.Commit == ending.Commit:
			return ""
		}
	}
	return ending.ID
}

// Both code hosts' channels put a check's name in a summary's first brackets. GitLab's pipelines have only a number.
var namedCheck = lazy.Regexp(`^[^(]*\((?:(pipeline) \d+|(.*?))\)(?:: |$)`)

func checkName(t record.Trigger) string {
	if match := namedCheck().FindStringSubmatch(t.Summary); match != nil {
		return match[1] + match[2]
	}
	return ""
}
