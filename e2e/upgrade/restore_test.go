package upgrade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// awaitCompression waits until a hub has been through all that an earlier version stored.
func awaitCompression(t *testing.T, w *rig.World) {
	r := storetest.OpenAt(t, w.Database).Read(t.Context())
	rig.Eventually(t, "the old rows to be compressed", func() bool {
		left, err := store.Exists(r, `SELECT 1 FROM contents WHERE packing = 0 UNION ALL SELECT 1 FROM job_output WHERE packing = 0`)
		return !left && err == nil
	})
}

// A release's backup is a copy of its store. Each is restored to PostgreSQL, compressed there, and brought back to SQLite.
func TestEveryVersionsBackupMovesBetweenDatabases(t *testing.T) {
	t.Parallel()
	versions, _ := filepath.Glob(filepath.Join("testdata", "*", "answers.json"))
	for _, path := range versions {
		var then recording
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, json.Unmarshal(text, &then))
		// The spool is not in a backup, so its job ends in another way.
		then.Exchanges = slices.DeleteFunc(then.Exchanges, func(e exchange) bool { return strings.Contains(e.Path, then.Spooled) || e.Body != nil })
		backup := filepath.Join(filepath.Dir(path), "data", "earshot.db")
		backup, err = filepath.Abs(backup)
		must(t, err)
		for _, server := range []string{storetest.Postgres(t), ""} {
			w := rig.New(t, rig.Options{Config: runnerConfig})
			if server != "" {
				w.Database, w.Env = server, append(w.Env, "EARSHOT_DATABASE="+server)
			}
			w.MustRun("restore", backup)
			w.Up()
			if job := w.AwaitJob(then.Spooled); job.Status != record.JobFailed {
				t.Errorf("the job that was running is %+v", job)
			}
			awaitCompression(t, w)
			then.holds(t, w.API)
			backup = filepath.Join(t.TempDir(), "backup")
			w.MustRun("backup", backup)
		}
	}
}
