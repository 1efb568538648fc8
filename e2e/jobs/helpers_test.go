package jobs

import (
	"crypto/rand"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// until is shell text that waits for a file. A job is sandboxed, so the
// workspace is all that it shares with a test.
func until(file string) string { return "until [ -e " + file + " ]; do sleep 0.1; done" }

func open(t *testing.T, w *rig.World, file string) {
	t.Helper()
	rig.WriteFiles(t, w.Workspace, map[string]string{file: ""})
}

func status(w *rig.World, id string) record.Job { return rig.Get[record.Job](w.API, "/jobs/"+id) }

func result(w *rig.World, id string) api.JobResult {
	w.AwaitJob(id)
	return rig.Get[api.JobResult](w.API, "/jobs/"+id+"/result")
}

func stop(w *rig.World, id string) rig.Answer {
	return w.Expect(http.StatusAccepted, http.MethodDelete, "/jobs/"+id, nil)
}

// expectEnd waits for a job to fail for a reason or, without one, to be done. Its
// end must have been announced exactly once.
func expectEnd(t *testing.T, w *rig.World, id string, reason record.JobReason) record.Job {
	t.Helper()
	job, want, kind := w.AwaitJob(id), record.JobFailed, record.KindJobFailed
	switch reason {
	case "":
		want, kind = record.JobDone, record.KindJobDone
	case record.ReasonTimedOut:
		kind = record.KindJobTimedOut
	}
	if job.Status != want || job.Reason != reason || job.ExitCode == nil || job.Summary == "" {
		t.Fatalf("the job ended as %+v, want %s %s", job, want, reason)
	}
	var ends []record.Trigger
	for _, trigger := range w.Triggers(job.ThreadID) {
		if trigger.Kind.FromJob() && strings.HasPrefix(trigger.Text, id) {
			ends = append(ends, trigger)
		}
	}
	if len(ends) != 1 || ends[0].Kind != kind || strings.Contains(ends[0].Text, "\n") {
		t.Fatalf("its end was announced as %+v, want one line of kind %s", ends, kind)
	}
	return job
}

// newMark returns a word by which the processes of one job can be found.
func newMark() string { return "mark" + rand.Text() }

// marked returns the folders in /proc of the processes whose command line has the mark.
func marked(mark string) (found []string) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), mark) {
			found = append(found, filepath.Dir(path))
		}
	}
	return found
}

// procField returns one field of a process's status, or "".
func procField(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "status"))
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}
