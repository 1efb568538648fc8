package crew

import (
	"encoding/json"
	"strings"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Clone is what the hub knows of a Worker's copy of the workspace.
type Clone struct {
	// Checkout is what it started from, and zero until it is made.
	link.Checkout
	// Stale says that it has rested or may have been removed, so it is synced before
	// the Worker goes on. SyncCall names that request, through all its tries.
	Stale    bool
	SyncCall string
	// Restores counts how often it has been made again.
	Restores int64
	// Life is [link.JobSpec.Life].
	Life int64
}

// CloneOf returns a Worker's clone.
func CloneOf(r store.Reader, id string) (c Clone, err error) {
	var checkout []byte
	err = store.Scan(r, []any{&checkout, &c.Stale, &c.SyncCall, &c.Restores, &c.Life},
		`SELECT checkout, clone_asked, clone_call, clone_restores, CASE WHEN end_told < 0 THEN -end_told ELSE 0 END
		FROM workers WHERE id = $1`, id)
	if err != nil || len(checkout) == 0 {
		return c, err
	}
	err = json.Unmarshal(checkout, &c.Checkout)
	return c, err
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

// SetBranch records a delivery, which replaces the one before.
func SetBranch(tx *store.Tx, id string, branch link.Branch) error {
	remembered, err := tx.Changed(`UPDATE workers SET branch = $2, has_changes = $3 WHERE id = $1 AND NOT forgotten`,
		id, branch.Name, branch.Stat != "")
	if err != nil || !remembered {
		return err
	}
	if err := touchAll(tx, id, branch.Files); err != nil {
		return err
	}
	return store.AddCommits(tx, id, branch.Commits)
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

// unneeded holds for the Workers of the runner $1 that ended over $2 ms ago, and
// that nothing is likely to wake.
const unneeded = `w.runner = $1 AND NOT w.clone_gone AND w.updated < now_ms() - $2 AND ` + HasEnded + ` AND w.clone_retry <= now_ms()
	AND NOT EXISTS (SELECT 1 FROM agents a WHERE a.id = w.id AND ` + mailbox.IsRunning + `) AND NOT ` + hasLiveJob + `
	AND NOT EXISTS (SELECT 1 FROM pulls p JOIN threads t ON t.id = p.thread_id WHERE p.worker_id = w.id AND NOT t.closed)
	AND NOT EXISTS (SELECT 1 FROM follows f JOIN threads t ON t.id = f.thread_id
		WHERE f.worker_id = w.id AND t.owner = w.id AND NOT t.closed AND ` + store.IsPull + `)`

// UnneededClones returns the Workers whose clones on a runner have been unused for longer than they are kept, oldest first.
func UnneededClones(r store.Reader, runner string, keep time.Duration) ([]record.Worker, error) {
	return where(r, unneeded+` ORDER BY w.updated`, runner, keep.Milliseconds())
}

// BeginCloneRemoval comes before a clone's removal, and reports false if it is needed after all.
func BeginCloneRemoval(tx *store.Tx, w record.Worker, keep time.Duration) (bool, error) {
	return tx.Changed(`UPDATE workers AS w SET clone_asked = TRUE WHERE w.id = $3 AND `+unneeded, w.Runner, keep.Milliseconds(), w.ID)
}

// RecheckAllClones is for a store that was restored from a backup, since which any clone may have gone.
func RecheckAllClones(tx *store.Tx) error {
	return tx.Exec(`UPDATE workers SET clone_asked = TRUE, clone_gone = FALSE, clone_call = $1 WHERE checkout <> ''`, record.CallPrefix.New())
}

// recheckClone has the clone of a Worker that resumes synced, if it has one.
func recheckClone(tx *store.Tx, id string) error {
	return tx.Exec(`UPDATE workers SET clone_asked = TRUE, clone_call = $2 WHERE id = $1 AND checkout <> ''`, id, record.CallPrefix.New())
}

// CloneRemoved records a removal, and the branch that has the work. A Worker that
// has resumed meanwhile has had its clone restored.
func CloneRemoved(tx *store.Tx, id string, branch link.Branch) error {
	gone, err := tx.Changed(`UPDATE workers SET clone_gone = TRUE WHERE id = $1 AND clone_asked`, id)
	if err != nil || !gone {
		return err
	}
	if err := SetBranch(tx, id, branch); err != nil {
		return err
	}
	return DropTouches(tx, id)
}

// CloneKept puts off the next try at a removal that the runner refused.
func CloneKept(tx *store.Tx, id string, retryIn time.Duration) error {
	return tx.Exec(`UPDATE workers SET clone_retry = now_ms() + $2 WHERE id = $1`, id, retryIn.Milliseconds())
}

// CloneSynced records that the runner has the clone, and that it is up to date.
func CloneSynced(tx *store.Tx, id string, restores int64) error {
	return tx.Exec(`UPDATE workers SET clone_asked = FALSE, clone_gone = FALSE, clone_retry = 0, clone_restores = $2 WHERE id = $1`,
		id, restores)
}
