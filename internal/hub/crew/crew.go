// Package crew keeps the record of Workers: who was started for what, which
// Threads they follow, what reaches them and how they end.
//
// The Router, intake and the API all act on Workers through it, each inside its
// own transaction. A Worker's states and all moves between them are in state.go.
// What it thinks and does is package worker.
package crew

import (
	"encoding/json"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const tables = ` FROM ` + Tables + ` `

var (
	columns = `w.id, w.task, ` + StateColumn + `, a.problem, w.profile, w.thread_id, w.runner, w.workspace, w.branch, w.outside,
		w.created, w.updated, w.forgotten, w.origin, w.reply_channel, w.reply_to, w.private_to, w.follow_up, w.second_hand,
		w.has_changes, w.plan, w.agreement, w.share, w.parent, w.root, ` + stranded
	// stranded holds for a Worker that only waits for its jobs, whose runner is away.
	// One that calls its runner finds that out by itself.
	stranded = isAtWork + ` AND w.runner <> '' AND ` + mailbox.StateColumn + ` = '` + string(mailbox.Idle) + `'
		AND ` + hasLiveJob + ` AND ` + runners.IsLongAway("w.runner")
)

const hasLiveJob = `EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND ` + jobs.IsLive + `)`

func scan(row store.Row) (record.Worker, error) {
	var w record.Worker
	var away bool
	var plan []byte
	err := row.Scan(&w.ID, &w.Task, &w.State, &w.Problem, &w.Profile, &w.ThreadID, &w.Runner, &w.Workspace, &w.Branch,
		&w.Outside, store.Time(&w.Created), store.Time(&w.Updated), &w.Forgotten,
		&w.Origin, &w.ReplyTo.Channel, &w.ReplyTo.To, &w.PrivateTo, &w.FollowUp, &w.SecondHand, &w.HasChanges, &plan, &w.Agreement,
		&w.Share, &w.Parent, &w.Root, &away)
	if away {
		w.Problem = runners.Awaited(w.Runner)
	}
	if err == nil && len(plan) > 0 {
		err = json.Unmarshal(plan, &w.Plan)
	}
	return w, err
}

func where(r store.Reader, condition string, args ...any) ([]record.Worker, error) {
	return store.All(r, scan, `SELECT `+columns+tables+`WHERE `+condition, args...)
}

// Get returns a Worker, whoever may see it, without what [Detail] adds.
func Get(r store.Reader, id string) (record.Worker, error) {
	w, err := store.One(r, scan, `SELECT `+columns+tables+`WHERE w.id = $1`, id)
	return w, store.Found(id, err)
}

// Detail fills in a Worker's Threads, jobs, parts and report.
func Detail(r store.Reader, w record.Worker) (_ record.Worker, err error) {
	if w.Threads, err = followed(r, w.ID); err != nil {
		return w, err
	}
	if w.Jobs, err = jobs.Of(r, w.ID); err != nil {
		return w, err
	}
	if w.Parts, err = store.Column[string](r, `SELECT id FROM workers WHERE parent = $1 ORDER BY seq`, w.ID); err != nil {
		return w, err
	}
	report, err := ReportOf(r, w.ID)
	if err != nil || report.ID == "" {
		return w, err
	}
	w.Report = &record.Report{ID: report.ID}
	if w.Report.Text, err = store.Text(r, report); err != nil {
		return w, err
	}
	w.Report.Cites, err = store.Linked(r, report.ID, store.Cites)
	return w, err
}

// ReportOf returns a Worker's latest final report, which has no ID if there is none.
func ReportOf(r store.Reader, id string) (record.Trigger, error) {
	return store.Maybe(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+`
		FROM workers w JOIN triggers t ON t.id = w.report WHERE w.id = $1`, id)
}

// List returns a page of the Workers that a viewer may see, oldest first: all of
// them, or those in one state.
func List(r store.Reader, viewer store.Viewer, only record.WorkerState, span store.Span) (record.Page[record.Worker], error) {
	page, err := store.Paged(r, span, scan, `SELECT w.seq, `+columns+tables+`
		WHERE w.seq > $1 AND w.private_to IN ('', $3) AND $4 IN ('', `+StateColumn+`) ORDER BY w.seq LIMIT $2`, viewer, only)
	if err != nil {
		return page, err
	}
	return page, store.Fill(r, page.Items, Detail)
}

// Live returns the newest Workers that have yet to report.
func Live(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return where(r, isAtWork+` AND w.private_to IN ('', $1) ORDER BY w.seq DESC LIMIT $2`, viewer, limit)
}

// LiveForPeople is [Live] without the parts that work for a parent, which stands for them.
func LiveForPeople(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return where(r, isAtWork+` AND NOT w.owes AND w.private_to IN ('', $1) ORDER BY w.seq DESC LIMIT $2`, viewer, limit)
}

// Blocked returns the Workers that have most lately asked for a person's answer.
func Blocked(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return where(r, `w.outcome = 'blocked' AND NOT w.owes AND w.private_to IN ('', $1) ORDER BY w.updated DESC LIMIT $2`, viewer, limit)
}

// Ended returns the newest Workers that are done, have failed or have been stopped, without their parts.
func Ended(r store.Reader, viewer store.Viewer, limit int) ([]record.Worker, error) {
	return where(r, HasEnded+` AND w.parent = '' AND w.private_to IN ('', $1) ORDER BY w.seq DESC LIMIT $2`, viewer, limit)
}

// AllLive returns every Worker that has yet to report, whoever may see it.
func AllLive(r store.Reader) ([]record.Worker, error) { return where(r, isAtWork) }

// Stranded returns the Workers that only wait for jobs on a runner which is away.
func Stranded(r store.Reader) ([]string, error) {
	return store.Column[string](r, `SELECT w.id`+tables+`WHERE `+stranded)
}

// A Group is some Workers, in the order in which a person wants to see them.
type Group struct{ condition, order string }

// The groups.
var (
	NeedPerson = Group{IsOpen + `
		AND (w.outcome = 'blocked' AND NOT w.owes OR ` + mailbox.IsPausedAlone + `)`, `w.updated`}
	Working     = Group{isAtWork + ` AND NOT ` + mailbox.IsPausedAlone, `w.seq`}
	EndedToday  = Group{HasEnded + ` AND NOT w.forgotten AND w.updated > now_ms() - 86400000`, `w.updated`}
	FailedToday = Group{EndedToday.condition + ` AND w.outcome = 'failed'`, `w.updated`}
)

// First returns the IDs of the first Workers in a group that a viewer may see, and how many there are in all.
func (g Group) First(r store.Reader, viewer store.Viewer, limit int) (ids []string, total int, err error) {
	ids, err = store.All(r, func(row store.Row) (id string, err error) {
		err = row.Scan(&id, &total)
		return id, err
	}, `SELECT w.id, COUNT(*) OVER ()`+tables+`WHERE `+g.condition+` AND w.private_to IN ('', $1) ORDER BY `+g.order+` DESC LIMIT $2`,
		viewer, limit)
	return ids, total, err
}

// Announce tells followers of the event stream that a Worker has changed.
func Announce(tx *store.Tx, w record.Worker) error {
	return store.Announce(tx, w.ID, w.ThreadID, w.PrivateTo)
}
