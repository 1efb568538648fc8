package jobs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func TestAStopEndsTheWholeTree(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	mark := newMark()
	id := w.StartJob(fmt.Sprintf(`trap 'echo got TERM' TERM
(sh -c 'trap "" TERM; echo child up; while :; do sleep 1; done' %s &)
while :; do sleep 1 & wait; done`, mark))
	w.AwaitOutput(id, "child up")
	if first := stop(w, id); first.Field("job_status") != "running" {
		t.Errorf("the stop gave %s", first.Body)
	}
	if second := w.Expect(http.StatusConflict, http.MethodDelete, "/jobs/"+id, nil); second.Field("job_status") == "" {
		t.Errorf("the second stop gave %s", second.Body)
	}
	expectEnd(t, w, id, record.ReasonCancelled)
	if left := marked(mark); len(left) > 0 || !strings.Contains(w.Output(id), "got TERM") {
		t.Errorf("it printed %q and left %v", w.Output(id), left)
	}
}

func TestStopAgainstFinishReportsWhatHappened(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	for round := range 8 {
		id := w.StartJob("echo finished")
		// Each round lets the job get a little further.
		for range 2 * round * round {
			status(w, id)
		}
		answer, err := w.Try(http.MethodDelete, "/jobs/"+id, nil)
		if err != nil {
			t.Fatal(err)
		}
		job := w.AwaitJob(id)
		switch {
		case job.Status == record.JobDone && w.Output(id) == "finished\n":
			expectEnd(t, w, id, "")
		case answer.Status == http.StatusAccepted:
			expectEnd(t, w, id, record.ReasonCancelled)
		default:
			t.Fatalf("the stop gave %d %s, and the job ended as %+v", answer.Status, answer.Body, job)
		}
	}
}

func TestADeadlineEndsAJob(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	if job := expectEnd(t, w, w.StartJob("sleep 600", "timeout", "200ms"), record.ReasonTimedOut); !strings.Contains(job.Summary, "timed out") {
		t.Errorf("the summary is %q", job.Summary)
	}
}
