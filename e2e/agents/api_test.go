package agents

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	huge := []byte(`{"thread": "chat", "text": "` + strings.Repeat("a", api.MaxEvent) + `"}`)
	for _, c := range []struct {
		status      int
		route       string
		body, cause string
	}{
		{400, "POST /triggers", `{"thread": `, "JSON"},
		{422, "POST /triggers", `{"thread": "chat"}`, "text"},
		{422, "POST /triggers", `{"thread": "chat", "text": " "}`, "text is empty"},
		{422, "POST /triggers", `{"thread": "", "text": "hi"}`, "thread must be"},
		{422, "POST /triggers", `{"thread": "chat", "text": 7}`, "expected string"},
		{404, "POST /triggers", `{"thread": "thr_pr_9", "text": "hi"}`, "thr_pr_9"},
		{413, "POST /triggers", string(huge), "25 MiB"},
		{404, "GET /triggers/trg_aaaaaaaaaaaa", "", "IDs are exact"},
		{404, "GET /workers/%00", "", "IDs are exact"},
		{422, "GET /threads?cursor=soon", "", "not a cursor"},
		{404, "POST /hooks/unheard-of", "{}", "no hook is named"},
		{404, "GET /nowhere", "", "/openapi.json"},
		{405, "PUT /triggers", "", "/openapi.json"},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		answer := w.Expect(c.status, method, path, []byte(c.body))
		if answer.Header.Get("Content-Type") != "application/problem+json" || !strings.Contains(answer.Field("detail"), c.cause) {
			t.Errorf("%s %.40s: %s %s", c.route, c.body, answer.Header.Get("Content-Type"), answer.Body)
		}
	}
	for _, path := range []string{"/threads", "/events", "/openapi.json", "/nowhere"} {
		w.Expect(http.StatusUnauthorized, http.MethodGet, path, nil, "Authorization", "Bearer wrong")
	}
	w.Expect(http.StatusOK, http.MethodGet, "/healthz", nil, "Authorization", "")
	w.Expect(http.StatusOK, http.MethodGet, "/openapi.json", nil)
	if output, code := w.Run("up", "--listen", "127.0.0.1:0"); code == 0 || !strings.Contains(output, "already in use") {
		t.Errorf("a second process on the data folder: exit code %d, %s", code, output)
	}
}

func TestALongBodyIsStoredWholeAndCostsThePromptALine(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: echo})
	log := strings.Repeat("step passed, ünïcödé\n", 2000)
	send := func(status int, body rig.Args) rig.Answer {
		return w.Expect(status, http.MethodPost, "/triggers", body, "Idempotency-Key", "once")
	}
	message := rig.Args{"thread": "ci", "text": "see the log", "body": log}
	id := send(http.StatusAccepted, message).Field("id")
	if again := send(http.StatusAccepted, message).Field("id"); again != id {
		t.Errorf("the same key gave %s and then %s", id, again)
	}
	send(http.StatusUnprocessableEntity, rig.Args{"thread": "ci", "text": "something else"})

	path := "/triggers/" + id
	if size, body := rig.Get[record.Trigger](w.API, path).BodySize, w.Expect(http.StatusOK, http.MethodGet, path+"/body", nil).Body; string(body) != log || int(size) != len(log) {
		t.Errorf("%d bytes came back, and the size is %d; want %d", len(body), size, len(log))
	}
	if part := w.Expect(http.StatusPartialContent, http.MethodGet, path+"/body", nil, "Range", "bytes=5-10").Body; string(part) != "passed" {
		t.Errorf("the range is %q", part)
	}
	awaitDecision(w, id)
	if shown := w.Model.Requests()[0].LastText(); strings.Contains(shown, "step passed") || !strings.Contains(shown, "recall") {
		t.Errorf("the Router was shown: %s", shown)
	}
}

func TestEventsResumeAfterTheLastID(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: echo})
	seen, _ := w.Send("chat", "seen")
	from := rig.Get[api.Status](w.API, "/status").LastEvent
	missed, _ := w.Send("chat", "missed")

	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, w.URL+"/events", nil)
	req.Header.Set("Authorization", "Bearer "+w.Token)
	req.Header.Set("Last-Event-ID", fmt.Sprint(from))
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	live, _ := w.Send("chat", "live")
	var got string
	for lines := bufio.NewScanner(resp.Body); !strings.Contains(got, `"id":"`+live) && lines.Scan(); {
		got += lines.Text() + "\n"
	}
	if strings.Contains(got, `"id":"`+seen) || !strings.Contains(got, `"id":"`+missed) || !strings.Contains(got, `"id":"`+live) {
		t.Errorf("the stream was:\n%s", got)
	}
}

func TestAPrunedCursorIsGone(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	for range 3 {
		w.Send("chat", "hello")
	}
	db := storetest.OpenAt(t, w.Database)
	if err := db.Exec(t.Context(), `DELETE FROM events WHERE seq <= 2`); err != nil {
		t.Fatal(err)
	}
	for cursor, want := range map[string]int{"1": http.StatusGone, "2": http.StatusOK} {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, w.URL+"/events?cursor="+cursor, nil)
		req.Header.Set("Authorization", "Bearer "+w.Token)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		if resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("the cursor %s gave %d, want %d", cursor, resp.StatusCode, want)
		}
	}
}

func TestEveryAcknowledgedTriggerIsHandledOnceThroughKills(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: echo})
	_, chat := w.Send("chat", "hello")
	moments := rand.New(rand.NewPCG(1, 2))
	var acknowledged []string
	for range 8 {
		var sending sync.WaitGroup
		hub := *w.API
		sending.Go(func() {
			for range 200 {
				answer, err := hub.Try(http.MethodPost, "/triggers", rig.Args{"thread": "chat", "text": "hello"})
				if err != nil {
					return
				}
				acknowledged = append(acknowledged, answer.Field("id"))
			}
		})
		time.Sleep(time.Duration(10+moments.IntN(80)) * time.Millisecond)
		w.Process.Kill()
		sending.Wait()
		w.Up()
	}
	rig.Eventually(t, "the backlog to clear", func() bool { return rig.Get[api.Status](w.API, "/status").Waiting == 0 })
	replies := map[string]int{}
	for _, reply := range w.Triggers(chat, record.KindReply) {
		replies[strings.TrimPrefix(reply.Text, "about ")]++
	}
	for _, id := range acknowledged {
		if replies[id] != 1 {
			t.Errorf("%s was answered %d times", id, replies[id])
		}
	}
	t.Logf("%d Triggers were acknowledged", len(acknowledged))
}

func TestABodyMayBeJSONAndARangePastItIsAProblem(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	const payload = `{"build": 412, "failed": ["TestRefund"]}`
	id := w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", []byte(`{"thread": "ci", "text": "red", "body": `+payload+`}`)).Field("id")
	if body := w.Expect(http.StatusOK, http.MethodGet, "/triggers/"+id+"/body", nil).Body; string(body) != payload {
		t.Errorf("the body is %s", body)
	}
	past := w.Expect(http.StatusRequestedRangeNotSatisfiable, http.MethodGet, "/triggers/"+id+"/body", nil, "Range", "bytes=900-")
	if !strings.Contains(past.Field("detail"), "40 bytes") {
		t.Errorf("a Range past the end gave %s", past.Body)
	}
}
