package crew

import (
	"context"
	"encoding/json"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Checkout returns what a Worker started from. It is zero until its clone is made.
func Checkout(r store.Reader, id string) (checkout link.Checkout, err error) {
	stored, err := store.Value[[]byte](r, `SELECT checkout FROM workers WHERE id = $1`, id)
	if err != nil || len(stored) == 0 {
		return checkout, err
	}
	return checkout, json.Unmarshal(stored, &checkout)
}

// SetCheckout records a Worker's clone, and so the runner that it stays with.
func SetCheckout(tx *store.Tx, id, runner string, checkout link.Checkout) error {
	stored, err := json.Marshal(checkout)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE workers SET runner = $2, workspace = $3, checkout = $4, outside = outside OR $5 WHERE id = $1`,
		id, runner, checkout.Workspace, string(stored), checkout.Outside)
}

// SetBranch records where a Worker's work was handed back, if there was any.
func SetBranch(tx *store.Tx, id string, branch link.Branch) error {
	if branch.Name == "" {
		return nil
	}
	if err := store.AddCommits(tx, id, branch.Commits); err != nil {
		return err
	}
	return tx.Exec(`UPDATE workers SET branch = $2 WHERE id = $1`, id, branch.Name)
}

// Salvage hands back the work of a Worker that ended without doing so itself,
// such as one that was stopped.
func Salvage(ctx context.Context, db *store.DB, runner link.Runner, w record.Worker) error {
	if w.State.Live() || w.State == record.WorkerDone {
		return nil
	}
	epoch, err := store.Value[int64](db.Read(ctx), `SELECT epoch FROM agents WHERE id = $1`, w.ID)
	if err != nil {
		return err
	}
	branch, err := runner.HandBack(ctx, link.HandBackRequest{
		Fence:   link.Fence{Worker: w.ID, Epoch: epoch, Call: record.CallPrefix.New()},
		Message: CommitMessage(w, ""),
	})
	if err != nil {
		return err
	}
	return db.Write(ctx, func(tx *store.Tx) error { return SetBranch(tx, w.ID, branch) })
}

// CommitMessage describes a Worker's work, which is unfinished without a report.
// Anyone can read the repository, so it says nothing of a private conversation.
func CommitMessage(w record.Worker, report string) string {
	switch subject, _, _ := strings.Cut(strings.TrimSpace(w.Task), "\n"); {
	case w.PrivateTo != "":
		return "Work of " + w.ID
	case report == "":
		return record.Line("Unfinished: "+w.Task, 72)
	default:
		return record.Line(subject, 72) + "\n\n" + record.Head(record.Storable(strings.TrimSpace(report)), 4000)
	}
}
