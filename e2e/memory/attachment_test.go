package memory

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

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

func TestScrubbingReachesATextInUTF16(t *testing.T) {
	t.Parallel()
	w, secret := rig.Start(t, rig.Options{Script: rig.Router(acknowledge)}), word()
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes([]byte("it is " + secret + ", and the rest stays"))
	answer := w.Expect(http.StatusAccepted, "POST", "/triggers", rig.Args{"thread": "chat", "files": []api.NewFile{{Data: wide}}})
	id := rig.Get[api.TriggerDetail](w.API, "/triggers/"+answer.Field("id")).Attachments[0].ID
	w.Expect(http.StatusOK, "POST", "/secrets/scrub", rig.Args{"value": secret})
	if shown := w.MustRun("recall", id); !strings.Contains(shown, "it is [redacted:scrubbed], and the rest stays") {
		t.Errorf("recall gives %s", shown)
	}
}

func TestForgettingAFileTakesItOutOfItsWebhooksPayload(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Router(acknowledge), Env: []string{"HOOK=made-up-hook-token"},
		Config: "[hooks.alerts]\ntoken = \"env:HOOK\""})
	graph := base64.StdEncoding.EncodeToString(testenv.PNG(30))
	answer := w.Expect(http.StatusOK, "POST", "/hooks/alerts", rig.Args{"graph": graph}, "Authorization", "Bearer made-up-hook-token")
	w.MustRun("forget", rig.Get[api.TriggerDetail](w.API, "/triggers/"+answer.Field("id")).Attachments[0].ID)
	if paths := holding(t, w, graph); paths != nil {
		t.Errorf("it is still in %q", paths)
	}
}
