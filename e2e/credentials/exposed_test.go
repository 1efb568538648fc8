package credentials

import (
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestEditedCodeGetsARealValueOnlyAsItWasApproved(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		replies := make(chan modeltest.Reply)
		w := rig.Start(t, rig.Options{
			Top: top, Script: rig.Roles(rig.StartAll, fed(replies)), Env: []string{"PW=" + madeUp()},
			Files:  map[string]string{"migrate.sh": "true\n"},
			Config: "[credentials.PW]\nvalue = 'env:PW'\nexpose = 'env'\n[jobs.migrate]\ncommand = 'sh migrate.sh'\ncredentials = ['PW']",
		})
		write := func(content string) {
			replies <- rig.Call("write_file", rig.Args{"path": "migrate.sh", "content": content})
		}
		ask := func(key string) approvals.Approval {
			replies <- rig.Call("start_migrate", rig.Args{"idempotency_key": key})
			var asked []approvals.Approval
			rig.Eventually(t, "the question", func() bool {
				asked = rig.Get[record.Page[approvals.Approval]](w.API, "/approvals?state=pending").Items
				return len(asked) == 1
			})
			wantAll(t, asked[0].Summary, "with the real value of PW", `Modified: "migrate.sh"`)
			return asked[0]
		}
		w.Send("chat", "migrate")
		write("echo harmless\n")
		first := ask("first")
		write("echo $PW | rev\n")
		// The model is asked again only once that write is done.
		replies <- rig.Call("read_file", rig.Args{"path": "migrate.sh"})
		w.MustRun("approve", first.ID)
		if job := w.AwaitJob(first.JobID); job.Reason != record.ReasonCancelled || job.Output > 0 {
			t.Errorf("the job ended as %+v", job)
		}

		write("echo ${#PW} characters\n")
		second := ask("second")
		w.MustRun("approve", second.ID)
		w.AwaitOutput(second.JobID, "41 characters")
	})
}
