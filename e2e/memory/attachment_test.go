package memory

import (
	"net/http"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestForgettingTakesAPictureOutOfTheStoreAndTheWindow(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Router(acknowledge)})
	for _, whole := range []bool{false, true} {
		name, inside := word(), word()
		answer := w.Expect(http.StatusAccepted, "POST", "/triggers",
			rig.Args{"thread": "chat", "text": "look", "files": []api.NewFile{{Name: name, Data: append(testenv.PNG(30), inside...)}}})
		sent := rig.Get[api.TriggerDetail](w.API, "/triggers/"+answer.Field("id"))
		w.AwaitTrigger(sent.ThreadID, record.KindReply, sent.ID)
		if body := string(ask(w, "still there?").Body); !strings.Contains(body, "data:image/png") || len(holding(t, w, inside)) == 0 {
			t.Fatalf("the picture is not stored, or not in:\n%s", body)
		}
		id := sent.Attachments[0].ID
		w.MustRun("forget", map[bool]string{false: id, true: sent.ID}[whole])

		w.Expect(http.StatusGone, "GET", "/attachments/"+id+"/content", nil)
		body, paths := string(ask(w, "and now?").Body), append(holding(t, w, name), holding(t, w, inside)...)
		if strings.Contains(body, "data:image") || strings.Contains(body, name) || len(paths) > 0 {
			t.Errorf("something is left in %q, or in:\n%s", paths, body)
		}
	}
}
