package credentials

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestAHubAndItsRunnerHideEachOthersKeys(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		hubs, runners, rotated := madeUp(), madeUp(), madeUp()
		worker := newSeat(t)
		router := rig.Router(func(req modeltest.Request, _ rig.News) rig.Args {
			if strings.Contains(req.LastText(), "try ") {
				return rig.Args{"action": "ignore"}
			}
			return rig.Args{"action": "start", "task": "Read."}
		})
		hub := rig.New(t, rig.Options{Script: rig.Roles(router, worker.script), Env: []string{"HOOK=" + hubs}, Config: "[github]\nwebhook_secret = 'env:HOOK'"})
		hub.Serve("hub")
		keys := t.TempDir()
		rig.WriteFiles(t, keys, map[string]string{"pay": runners})
		laptop := rig.New(t, rig.Options{
			Top: top, Files: map[string]string{"notes.txt": "see " + hubs}, Env: []string{"PIN=summer-house-2024"},
			Config: fmt.Sprintf("[credentials.PAY]\nvalue = 'file:%s'\nexpose = 'env'\n[credentials.PIN]\nvalue = 'env:PIN'\nexpose = 'env'", filepath.Join(keys, "pay")),
		})
		runner := laptop.Join(hub, "laptop")

		hub.Send("chat", "mine is "+runners)
		worker.next()
		wantAll(t, worker.seen.Text(), "mine is [redacted:")
		wantAll(t, worker.call("read_file", rig.Args{"path": "notes.txt"}), "see [redacted:HOOK]")
		worker.replies <- rig.Report("Read.")
		hub.AwaitWorker(0, record.WorkerDone)

		// Starting a job has the runner read its credentials again.
		rig.WriteFiles(t, keys, map[string]string{"pay": rotated})
		wantAll(t, hub.Output(hub.AwaitJob(hub.StartJob("cat notes.txt")).ID), "see [redacted:HOOK]")
		hidden := func(key string) bool {
			id, _ := hub.Send("chat", "try "+key)
			return strings.HasPrefix(rig.Get[record.Trigger](hub.API, "/triggers/"+id).Text, "try [redacted:")
		}
		for place, stored := range storedFiles(t, hub) {
			if holds(stored, runners) || holds(stored, hubs) || bytes.Contains(stored, []byte(`"name":"PIN"`)) {
				t.Errorf("%s holds a key, or a trace of a weak one", place)
			}
		}
		rig.Eventually(t, "the hub to hide the new value", func() bool { return hidden(rotated) })

		runner.Kill()
		hub.Process.Kill()
		hub.Serve("hub")
		if !hidden(runners) || !hidden(rotated) {
			t.Error("a restarted hub shows the keys of a runner that is away")
		}
	})
}
