package jobs

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"

	"earshot/e2e/rig"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestABackgroundProcessLivesExactlyAsLongAsItsWorker(t *testing.T) {
	testenv.Program(t, "flock")
	p := newPuppet(t, "")
	worker := rig.List[record.Worker](p.API, "/workers")[0].ID
	leave := func() {
		p.call("shell", rig.Args{"command": "exec 9>$HOME/lock; flock 9; nohup sleep 600 &"}, `"status":"done"`)
	}
	gone := func() bool {
		lock := flock.New(filepath.Join(p.Data, "runner", "clones", worker, "home", "lock"))
		defer lock.Close()
		free, err := lock.TryLock()
		return free && err == nil
	}
	report := func(state record.WorkerState) {
		p.answers <- rig.Call("report", rig.Args{"status": state, "text": "So far."})
		rig.Eventually(t, "the report", func() bool { return rig.Get[record.Worker](p.API, "/workers/"+worker).State == state })
	}
	resume := func() {
		p.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker+"/messages", rig.Args{"text": "Go on."})
		p.next("Go on.")
	}

	leave()
	report(record.WorkerBlocked)
	p.Restart()
	resume()
	p.call("shell", rig.Args{"command": "flock -n $HOME/lock true || echo held"}, "held")
	report(record.WorkerDone)
	rig.Eventually(t, "its end to end the process", gone)

	resume()
	leave()
	p.MustRun("stop", worker)
	rig.Eventually(t, "the stop to end the process", gone)
}
