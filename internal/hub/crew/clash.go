package crew

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// maxClashes is how many other Workers count for one file, the latest first.
	maxClashes = 5
	// One notice names so many files at most.
	maxClashesTold = 12
)

// isUnmerged holds for a Worker whose changes may yet collide with another's. A merge by hand
// leaves no trace here, so finished work counts for a week.
const isUnmerged = `(w.outcome IN ('', 'blocked') OR w.outcome = 'done' AND w.has_changes AND w.updated > now_ms() - 604800000
	AND NOT EXISTS (SELECT 1 FROM pulls p JOIN threads h ON h.id = p.thread_id WHERE p.worker_id IN (w.id, w.parent, w.root) AND h.closed))`

// Touch records that a Worker has just changed a file, if there is a path, and who is to be told of that.
func Touch(tx *store.Tx, id, path string) error {
	if path == "" {
		return nil
	}
	if err := tx.Exec(`DELETE FROM touches WHERE worker_id = $1 AND path = $2`, id, path); err != nil {
		return err
	}
	return touchAll(tx, id, []string{path})
}

// touchAll passes over the files that are known already.
func touchAll(tx *store.Tx, id string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	w, err := Get(tx, id)
	if err != nil {
		return err
	}
	place, err := TouchPlace(tx, w)
	if err != nil {
		return err
	}
	return store.ForEach(paths, func(path string) error { return touch(tx, w, place, record.Line(tx.Redact(path), 300)) })
}

// TouchPlace is what a Worker's paths are relative to: its repository or, if that has no remote, its workspace.
func TouchPlace(r store.Reader, w record.Worker) (string, error) {
	repos, err := runners.Repos(r, runners.PlaceOf(w))
	if len(repos) == 0 {
		return w.Runner + " " + w.Workspace, err
	}
	return strings.ToLower(repos[0]), err
}

func touch(tx *store.Tx, w record.Worker, place, path string) error {
	first, err := tx.Changed(`INSERT INTO touches (worker_id, path, place, name, started, updated) VALUES ($1, $2, $3, $4, $5, now_ms())
		ON CONFLICT (worker_id, path) DO UPDATE SET settled = FALSE, updated = excluded.updated WHERE touches.settled`,
		w.ID, path, place, path[strings.LastIndexByte(path, '/')+1:], w.Created.UnixMilli())
	if err != nil || !first {
		return err
	}
	from, err := FromOf(tx, w.ID)
	if err != nil {
		return err
	}
	// There is no clash with work that it has started from, nor with that of a part that has reported to it.
	others, err := where(tx, `w.id <> $1 AND `+isUnmerged+` AND (`+isAtWork+` OR $1 NOT IN (w.parent, w.root))
		AND w.id IN (SELECT worker_id FROM touches WHERE place = $2 AND path = $3 AND NOT settled
			AND (updated > $4 OR worker_id NOT IN ($5, $6, $7)))
		ORDER BY w.seq DESC LIMIT $8`, w.ID, place, path, w.Created.UnixMilli(), from.Worker, w.Parent, w.Root, maxClashes)
	if err != nil {
		return err
	}
	return store.ForEach(others, func(other record.Worker) error {
		return tx.ExecAll([]string{
			`INSERT INTO clashes (worker_id, other_id, path) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
			`INSERT INTO clashes (worker_id, other_id, path) VALUES ($2, $1, $3) ON CONFLICT DO NOTHING`,
		}, w.ID, other.ID, path)
	})
}

// DropTouches is for a Worker whose changes, with those of its parts in the same place, can collide with no more.
// Which files they changed stays known, for later Workers.
func DropTouches(tx *store.Tx, id string) error {
	const all = `(SELECT w.id FROM workers w JOIN workers top ON top.id = $1
		WHERE w.id = $1 OR (w.parent = $1 OR w.root = $1) AND w.workspace = top.workspace AND ` + HasEnded + `)`
	return tx.ExecAll([]string{
		`UPDATE touches SET settled = TRUE WHERE worker_id IN ` + all,
		`DELETE FROM clashes WHERE worker_id IN ` + all + ` OR other_id IN ` + all,
	}, id)
}

// A Clash is a file of a Worker's that another has changed too.
type Clash struct{ other, path string }

// Clashes are those that one step tells a Worker of.
type Clashes []Clash

// UntoldClashes leaves out the Workers that this one may not see.
func UntoldClashes(r store.Reader, id string, viewer store.Viewer) (Clashes, error) {
	return store.All(r, store.Fields(func(c *Clash) []any { return []any{&c.other, &c.path} }),
		`SELECT c.other_id, c.path FROM clashes c JOIN workers w ON w.id = c.other_id
		WHERE c.worker_id = $1 AND NOT c.told AND w.private_to IN ('', $2) AND `+isUnmerged+` ORDER BY w.seq, c.path`, id, viewer)
}

// Notice is what the Worker is told. It has no words of the others, whose paths are the Worker's own too.
func (all Clashes) Notice() string {
	if len(all) == 0 {
		return ""
	}
	var others, lines []string
	files := map[string][]string{}
	for _, c := range all[:min(len(all), maxClashesTold)] {
		others, files[c.other] = append(others, c.other), append(files[c.other], record.Line(c.path, 100))
	}
	for _, other := range slices.Compact(others) {
		lines = append(lines, fmt.Sprintf("%s has changed %q", other, files[other]))
	}
	if len(all) > maxClashesTold {
		lines = append(lines, "and there are more")
	}
	return "[Earshot: another Worker touches the same files as you, and its work may not be merged yet: " + strings.Join(lines, "; ") +
		". Keep your changes there small, and name the overlap in your report.]\n\n"
}

// Told records that a Worker has been given the notice.
func (all Clashes) Told(tx *store.Tx, id string) error {
	return store.ForEach(all, func(c Clash) error {
		return tx.Exec(`UPDATE clashes SET told = TRUE WHERE worker_id = $1 AND other_id = $2 AND path = $3`, id, c.other, c.path)
	})
}
