package workspace

import (
	"fmt"
	"os"
	"path/filepath"

	"earshot/internal/link"
	"earshot/internal/record"
)

// Beside a token's clone, one file says that its setup has succeeded, and a link
// names the job that is running it.
const (
	setupDone = "setup.done"
	setupLock = "setup.lock"
)

// setupScript has one job run the setup while the others wait. It is part of the
// job, so that it has the job's network and deadline, and ends when that is
// stopped. As for a Worker, a failed setup does not keep the command from running.
const setupScript = `earshot_private=%s
until [ -e "$earshot_private/` + setupDone + `" ]; do
	if ! ln -sn %s "$earshot_private/` + setupLock + `" 2>/dev/null; then sleep 0.2; continue; fi
	if [ -e "$earshot_private/` + setupDone + `" ] || "${BASH:-sh}" -c -- %s setup >"$earshot_private/setup.log" 2>&1; then
		: >"$earshot_private/` + setupDone + `"
	else
		tail -n 20 "$earshot_private/setup.log"
		echo "earshot: the workspace's setup failed, and is tried again with the next job"
	fi
	rm -f "$earshot_private/` + setupLock + `"
	break
done; unset earshot_private
`

// afterSetup returns a job's command, behind the setup if that is still to be done.
func afterSetup(private, setup string, spec link.JobSpec) string {
	if _, err := os.Lstat(filepath.Join(private, setupDone)); setup == "" || err == nil {
		return spec.Command
	}
	return fmt.Sprintf(setupScript, record.ShellQuoted(private), record.ShellQuoted(spec.ID), record.ShellQuoted(setup)) + spec.Command
}

// FreeSetup lets other jobs go on if this one ended in the middle of a setup.
func (m *Manager) FreeSetup(jobID string) {
	for _, id := range m.privateNames(tokensFolder) {
		lock := filepath.Join(m.Private(tokensFolder, id), setupLock)
		if holder, _ := os.Readlink(lock); holder == jobID {
			os.Remove(lock)
		}
	}
}
