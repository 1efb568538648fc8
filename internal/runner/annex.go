package runner

import (
	"context"
	"os"

	"github.com/gofrs/flock"

	"earshot/internal/datadir"
	"earshot/internal/runner/sandbox"
)

// openAnnex returns the folder for new clones, if the data folder's path would
// break their builds. Bubblewrap needs none: it shows a clone under another path.
func (r *Runner) openAnnex() (string, error) {
	wanted := !datadir.Plain(r.options.DataDir) && r.confiner.Report().Kind != sandbox.Bubblewrap
	annex, err := datadir.Dir(r.options.DataDir).OpenAnnex(wanted)
	if annex != "" {
		// It may lie in /var/tmp, where systemd deletes old files unless their folder is locked.
		lock := flock.New(annex, flock.SetFlag(os.O_RDONLY))
		_, _ = lock.TryRLock() // not every file system has locks
		context.AfterFunc(r.life, func() { lock.Close() })
	}
	return annex, err
}
