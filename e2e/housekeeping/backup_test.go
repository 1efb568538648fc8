package housekeeping

import (
	"os"
	"path/filepath"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// onStore runs a command that opens the store itself.
func (s *site) onStore(args ...string) {
	if s.OnPostgres() {
		args = append(args, "--database", s.Database)
	}
	s.MustRun(args...)
}

// restore replaces the store with a backup, and leaves the runner's folder as it is.
func (s *site) restore(file string) {
	if s.stop(); s.OnPostgres() {
		s.Database = storetest.Postgres(s.t)
	} else if err := os.Remove(s.Database); err != nil {
		s.t.Fatal(err)
	}
	s.onStore("restore", file)
	s.start()
}

func (s *site) resume(w record.Worker, command string) {
	before := len(s.Triggers(w.ThreadID, record.KindReport))
	s.Send(w.ThreadID, "run «"+command+"» and report done")
	rig.Eventually(s.t, "another report", func() bool { return len(s.Triggers(w.ThreadID, record.KindReport)) > before })
}

func TestAnOldBackupCatchesUpWithItsRunner(t *testing.T) {
	onBoth(t, func(t *testing.T, s *site) {
		cleared := s.hire("echo first >work.txt", "done", record.WorkerDone)
		busy := s.hire("echo one >work.txt", "done", record.WorkerDone)
		lost := s.hire("true", "done", record.WorkerDone)
		file := filepath.Join(t.TempDir(), "backup")
		s.onStore("backup", file)
		s.resume(busy, "echo two >>work.txt")
		s.meanwhile(eightDaysPass + ` WHERE id = '` + cleared.ID + `'`)
		s.awaitRemoval(cleared)
		for _, folder := range []string{"clones", "workers"} {
			if err := os.RemoveAll(filepath.Join(s.Data, "runner", folder, lost.ID)); err != nil {
				t.Fatal(err)
			}
		}

		s.restore(file)
		s.resume(lost, "false")
		s.AwaitTrigger(lost.ThreadID, record.KindReport, "has no clone on this runner")
		s.resume(cleared, "cat work.txt deps >seen.txt")
		if seen := s.Git("show", cleared.Branch+":seen.txt"); seen != "first\ninstalled" {
			t.Errorf("the Worker whose clone went after the backup saw %q", seen)
		}
		// The runner has seen later epochs of this one than the backup has.
		s.meanwhile(eightDaysPass)
		s.awaitRemoval(busy)
	})
}
