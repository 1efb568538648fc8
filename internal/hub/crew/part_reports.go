package crew

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A part owes its parent a report from each of the parent's words until it is over. A report of done is held until
// no other part is at work, or the parent is woken anyway. Once it owes nothing, a part speaks like any Worker,
// such as on its own pull request.

// AwaitedParts returns the parts that are at work for a Worker, so that a report is going to wake it.
func AwaitedParts(r store.Reader, id string) ([]string, error) {
	return store.Column[string](r, `SELECT w.id FROM workers w WHERE w.parent = $1 AND w.owes AND `+isAtWork+` ORDER BY w.seq`, id)
}

// listeners says whether a Worker's words are for its parent, for people, or for both.
func listeners(r store.Reader, w record.Worker) (parent, people bool, _ error) {
	if w.Parent == "" {
		return false, true, nil
	}
	var answered int64
	if err := store.Scan(r, []any{&parent, &answered}, `SELECT owes, answered_seq FROM workers WHERE id = $1`, w.ID); err != nil || !parent {
		return false, true, err
	}
	open, _, err := asks(r, w)
	return true, slices.ContainsFunc(open, func(e mailbox.Entry) bool { return e.Position > answered && e.Kind != KindReminder }), err
}

// tellParent lets a part's words ride along to its parent.
func tellParent(tx *store.Tx, part record.Worker, text string) (record.Trigger, error) {
	t, err := sayInTree(tx, part, record.KindPartProgress, "", text)
	if err != nil {
		return t, err
	}
	return t, mailbox.Deliver(tx, part.Parent, t, false, "")
}

// endPart gives a part its outcome, and its parent the report.
func endPart(tx *store.Tx, part record.Worker, e Ending) (record.Trigger, error) {
	pull, err := PullOf(tx, part.ID)
	if err != nil {
		return record.Trigger{}, err
	}
	text := strings.TrimSpace(e.Text + "\n\n" + e.Footer)
	if pull.URL != "" {
		text += "\nPull request: " + pull.URL
	}
	report, err := sayInTree(tx, part, record.KindPartReport, fmt.Sprintf("%s: %s, a part of %s", e.State, part.ID, part.Parent), text)
	if err != nil {
		return report, err
	}
	if err := store.AddLinks(tx, report.ID, store.Cites, e.Cites...); err != nil {
		return report, err
	}
	if err := setReport(tx, part.ID, report.ID); err != nil {
		return report, err
	}
	if err := end(tx, part, e); err != nil {
		return report, err
	}
	return report, wakeParent(tx, part, e.State != record.WorkerDone)
}

// wakeParent gives a part's parent the reports that are held, if that is urgent or there are no more to come.
func wakeParent(tx *store.Tx, part record.Worker, urgent bool) error {
	awaited, err := AwaitedParts(tx, part.Parent)
	if err != nil || len(awaited) > 0 && !urgent {
		return err
	}
	held, err := heldReports(tx, part.Parent)
	if err != nil || len(held) == 0 {
		return err
	}
	parent, err := Get(tx, part.Parent)
	if err != nil || parent.State.Final() {
		return err
	}
	return Send(tx, parent, held[0], "") // The others go with it.
}

func heldReports(r store.Reader, parentID string) ([]record.Trigger, error) {
	return store.All(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM workers w
		JOIN links l ON l.from_id = w.id AND l.relation = $2 JOIN triggers t ON t.id = l.to_id WHERE w.parent = $1 AND t.kind = $3
		AND NOT EXISTS (SELECT 1 FROM links g WHERE g.from_id = $1 AND g.relation = $4 AND g.to_id = t.id) ORDER BY t.seq`,
		parentID, store.Reported, record.KindPartReport, store.Given)
}

// giveHeldReports is for a Worker that is being woken.
func giveHeldReports(tx *store.Tx, parentID string) error {
	held, err := heldReports(tx, parentID)
	if err != nil {
		return err
	}
	return store.ForEach(held, func(report record.Trigger) error {
		if report.SecondHand {
			if err := Mark(tx, parentID); err != nil {
				return err
			}
		}
		if err := store.AddLinks(tx, parentID, store.Given, report.ID); err != nil {
			return err
		}
		return mailbox.Deliver(tx, parentID, report, true, "")
	})
}

// checkPartsHeard refuses a report of done from a Worker that has yet to hear from a part.
func checkPartsHeard(r store.Reader, id string) error {
	awaited, err := AwaitedParts(r, id)
	if err != nil {
		return err
	}
	if len(awaited) > 0 {
		return record.Conflict("not reported, as parts of yours are at work: %s. `wait` for them, or stop them with `delegate`",
			strings.Join(awaited, ", "))
	}
	unread, err := store.Exists(r, `SELECT 1 FROM triggers t WHERE t.kind = $2 AND t.id IN `+mailbox.PendingFor, id, record.KindPartReport)
	if unread {
		return record.Conflict("not reported, as a part's report has just come; read it, and report again")
	}
	return err
}

// workOfParts says where the changes of a Worker's parts lie, but for those whose commits it has delivered itself.
func workOfParts(r store.Reader, w record.Worker) (text string, _ error) {
	parts, err := where(r, `(w.parent = $1 OR w.root = $1) AND w.has_changes AND (
			EXISTS (SELECT 1 FROM pulls p WHERE p.worker_id = w.id) OR
			NOT EXISTS (SELECT 1 FROM worker_commits c WHERE c.worker_id = w.id) OR
			EXISTS (SELECT 1 FROM worker_commits c WHERE c.worker_id = w.id
				AND c.commit_sha NOT IN (SELECT commit_sha FROM worker_commits WHERE worker_id = $1)))
		ORDER BY w.seq`, w.ID)
	if err != nil {
		return "", err
	}
	for _, part := range parts {
		pull, err := PullOf(r, part.ID)
		if err != nil {
			return "", err
		}
		lies := "changes to apply, on no branch"
		if pull.URL != "" {
			lies = "the pull request " + pull.URL
		} else if part.Branch != "" {
			lies = "its own branch, `" + part.Branch + "`"
		}
		text += fmt.Sprintf("\nThe part %s, in %s, has %s", part.ID, part.Workspace, lies)
	}
	return text, nil
}
