package memory

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestOldLogsShrinkToTheirDigestOnceAskedFor(t *testing.T) {
	t.Parallel()
	o := rig.Options{Script: rig.Router(func(modeltest.Request, rig.News) rig.Args { return rig.Args{"action": "reply", "text": "Seen."} })}
	w := rig.Start(t, o)
	job := w.AwaitJob(w.StartJob("seq -f 'line %g' 5000; echo 'error: no kettle'; false"))
	log := w.Output(job.ID)
	sent := w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", map[string]string{"thread": "ci", "text": "It failed.", "body": log})
	id := sent.Field("id")
	w.AwaitTrigger(sent.Field("thread_id"), record.KindReply, "Seen.")
	if got := w.Expect(http.StatusPartialContent, http.MethodGet, "/triggers/"+id+"/body", nil, "Range", "bytes=20000-20099"); string(got.Body) != log[20000:20100] {
		t.Errorf("the range is %q", got.Body)
	}
	if status := w.MustRun("status"); !regexp.MustCompile(`Store: [\d.]+ [kM]B`).MatchString(status) {
		t.Errorf("the status has no size:\n%s", status)
	}

	db := storetest.OpenAt(t, w.Database)
	storetest.Exec(t, db, `UPDATE triggers SET created = 1 WHERE id = $1`, id)
	storetest.Exec(t, db, `UPDATE jobs SET ended = 1`)
	o.Config = "[limits]\nkeep_bodies = \"90d\""
	w.Configure(o)
	w.MustRun("reload")
	rig.Eventually(t, "the job to shrink", func() bool { return rig.Get[record.Job](w.API, "/jobs/"+job.ID).Shrunk != nil })

	note := fmt.Sprintf("Only a digest is left of these %d bytes", len(log))
	for _, path := range []string{
		"/triggers/" + id + "/body", "/recall/" + id + "?cursor=20000", "/recall/" + job.ID + "?grep=kettle",
		"/jobs/" + job.ID + "/log", "/jobs/" + job.ID + "/output", "/jobs/" + job.ID + "/output?cursor=20000",
	} {
		got := string(w.Expect(http.StatusOK, http.MethodGet, path, nil, "Range", "bytes=200-").Body)
		if !strings.Contains(got, note) || !strings.Contains(got, "5001: error: no kettle") || strings.Contains(got, "line 2500") {
			t.Errorf("%s gives %q", path, got)
		}
	}
	if now := rig.Get[record.Trigger](w.API, "/triggers/"+id); now.Shrunk == nil || now.Text != "It failed." || now.BodySize != int64(len(log)) {
		t.Errorf("the Trigger is %+v", now)
	}
}
