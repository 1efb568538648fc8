package list

import (
	"cmp"
	"strings"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const owner = "the owner"

// waiting is what will not go on until someone acts, however long it has waited.
func waiting(f filter) (Page, error) {
	var items []Item
	over := false
	for _, source := range []func(filter) ([]Item, error){blockedWorkers, pendingApprovals, unanswered, undecided, proposedNotes} {
		some, err := source(f)
		if err != nil {
			return Page{}, err
		}
		items, over = append(items, some...), over || len(some) == maxGathered
	}
	for i, item := range items {
		items[i].at = position{time: item.Time.UnixMilli(), id: item.ID}
	}
	return f.gathered(items, over), nil
}

func blockedWorkers(f filter) ([]Item, error) {
	items, err := all(f.r, scanWorker, sql(`SELECT `+workerColumns+` ? ORDER BY w.updated DESC LIMIT ?`,
		f.workerRows([]string{string(record.WorkerBlocked)}), maxGathered))
	if err != nil {
		return nil, err
	}
	return items, store.Fill(f.r, items, func(r store.Reader, item Item) (Item, error) {
		item.WaitsFor, item.Author = cmp.Or(item.Author, "a person"), ""
		// What code started, such as a fix for CI, is nobody's in particular.
		kind, err := store.Optional[record.Kind](r, `SELECT t.kind FROM workers w JOIN triggers t ON t.id = w.origin WHERE w.id = $1`, item.ID)
		if err != nil {
			return item, err
		} else if !kind.IsRequest() && kind != record.KindTask {
			item.WaitsFor = "a person"
		}
		question, err := crew.ReportOf(r, item.ID)
		if question.ID != "" && !question.Forgotten && f.viewer.Sees(question.PrivateTo) {
			asks := strings.TrimPrefix(triggerItem(question).Summary, "blocked: ")
			item.Summary = record.Line(item.Summary, 70) + " It asks, in " + question.ID + ": " + asks
		}
		return item, err
	})
}

// pendingApprovals leaves out what is asked for: a marked Worker may have worded that.
func pendingApprovals(f filter) ([]Item, error) {
	rows := sql(`FROM approvals p WHERE p.state = 'pending' AND p.private_to IN ('', ?)`, f.viewer)
	if f.narrowed() {
		rows = rows.and(`(p.worker_id IN (SELECT w.id ? AND `+crew.IsOpen+`)
			OR EXISTS (SELECT 1 FROM triggers t WHERE t.id = p.trigger_id AND ?))`, f.workerRows(nil), f.fits())
	}
	return all(f.r, func(row store.Row) (Item, error) {
		item := Item{Kind: "approval", WaitsFor: "an approver"}
		var kind, worker, job string
		err := row.Scan(&item.ID, &item.ThreadID, store.Time(&item.Time), &kind, &worker, &job)
		item.Summary = cmp.Or(worker, job, "Earshot") + " needs an approval (" + kind + ")"
		return item, err
	}, sql(`SELECT p.id, p.thread_id, p.created, p.kind, p.worker_id, p.job_id ? ORDER BY p.seq DESC LIMIT ?`, rows, maxGathered))
}

// unanswered is the messages that no agent has dealt with in a minute. A newer one may be the very question that is being answered.
func unanswered(f filter) ([]Item, error) {
	return f.messages("unanswered", "Earshot", sql(`t.id IN (SELECT trigger_id FROM mailbox WHERE pending AND created < now_ms() - 60000)`))
}

// undecided is the messages that the Router gave up on: in the period, or with no word from Earshot in their Thread since.
func undecided(f filter) ([]Item, error) {
	since, _ := f.period.Millis()
	return f.messages(record.Undecided, owner, sql(`t.id IN (SELECT trigger_id FROM decisions WHERE action IN ('undecided', 'set_aside'))
		AND (t.created + 0 >= ? OR NOT EXISTS (
			SELECT 1 FROM triggers r WHERE r.thread_id = t.thread_id AND r.seq > t.seq AND r.kind || '' IN ('reply', 'report')))`, since))
}

func (f filter) messages(state, waitsFor string, condition clause) ([]Item, error) {
	return all(f.r, func(row store.Row) (Item, error) {
		t, err := scanBrief(row)
		item := triggerItem(t)
		item.State, item.WaitsFor = state, waitsFor
		return item, err
	}, sql(`SELECT `+briefColumns+` FROM triggers t WHERE ? AND t.kind || '' = 'message' AND ? ORDER BY t.created + 0 DESC LIMIT ?`,
		condition, checked(f.fits()), maxGathered))
}

// proposedNotes leaves out their words, which no agent is shown until the owner has agreed to them.
func proposedNotes(f filter) ([]Item, error) {
	if f.narrowed() {
		return nil, nil
	}
	return all(f.r, func(row store.Row) (Item, error) {
		item := Item{Kind: "note", State: string(record.NoteProposed), Summary: "it is not in force until it is approved", WaitsFor: owner}
		err := row.Scan(&item.ID, store.Time(&item.Time))
		return item, err
	}, sql(`SELECT n.id, n.created FROM notes n WHERE n.state = ? AND ? ORDER BY n.seq DESC LIMIT ?`,
		record.NoteProposed, f.sees("n"), maxGathered))
}
