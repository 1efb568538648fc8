package approvals

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// A shop is an Earshot with a credential for a payment service of the test's own.
type shop struct {
	*rig.World
	t *testing.T

	mu      sync.Mutex
	refunds []string
}

func openShop(t *testing.T, o rig.Options) *shop {
	testenv.Program(t, "curl")
	s, key := &shop{t: t}, "pay-"+rand.Text()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+key {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.refunds = append(s.refunds, string(body))
		}
		fmt.Fprintln(w, "served")
	}))
	t.Cleanup(service.Close)
	// Should anything head for another host, it ends at this server too.
	o.Env = append(o.Env, "PAY_KEY="+key, "HTTPS_PROXY="+service.URL)
	o.Worker = `credentials = ["PAY_KEY"]`
	o.Config += fmt.Sprintf(`
[credentials.PAY_KEY]
value = "env:PAY_KEY"
url = %q
allow = ["GET /v1/charges"]
ask = ["POST /v1/refunds"]`, service.URL)
	s.World = rig.Start(t, o)
	return s
}

func refund(what string) string {
	return `curl -sS -H "Authorization: Bearer $PAY_KEY" -d ` + what + ` "$PAY_KEY_URL/v1/refunds"`
}

func (s *shop) expectRefunds(want ...string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := slices.Sorted(slices.Values(s.refunds)); !slices.Equal(got, want) {
		s.t.Fatalf("the service got %q, want %q", got, want)
	}
}

// question waits for the one pending question to show this many requests.
func (s *shop) question(requests int) approvals.Approval {
	s.t.Helper()
	var page record.Page[approvals.Approval]
	rig.Eventually(s.t, "a question", func() bool {
		page = rig.Get[record.Page[approvals.Approval]](s.API, "/approvals?state=pending")
		return len(page.Items) == 1 && len(page.Items[0].Requests) == requests
	})
	return page.Items[0]
}

func (s *shop) token(name, scope string) *rig.API {
	return &rig.API{TB: s.t, URL: s.URL, Token: strings.TrimSpace(s.MustRun("tokens", "create", name, "--scope", scope))}
}

// awaitEvent reads the event stream from its start until it names an ID.
func (s *shop) awaitEvent(id string) {
	req, _ := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.URL+"/events?cursor=0", nil)
	req.Header.Set("Authorization", "Bearer "+s.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Scan(); {
		if strings.Contains(lines.Text(), `"id":"`+id+`"`) {
			return
		}
	}
	s.t.Fatalf("the stream ended without %s", id)
}

func TestHeldRequestsGoOutOnlyOnAnApproversWord(t *testing.T) {
	t.Parallel()
	s := openShop(t, rig.Options{})
	job := s.StartJob(refund("amount=1") + " & " + refund("amount=2") + "; wait; " + refund("amount=1"))
	both := s.question(2)
	s.awaitEvent(both.ID)
	if listed := s.MustRun("approve"); !strings.Contains(listed, "amount=1") || !strings.Contains(listed, "amount=2") || !strings.Contains(listed, both.ID) {
		t.Errorf("earshot approve lists:\n%s", listed)
	}
	approve := "/approvals/" + both.ID + "/approve"
	for _, scope := range []string{"read", "send", "jobs"} {
		s.token(scope+"er", scope).Expect(http.StatusForbidden, http.MethodPost, approve, nil)
	}
	s.Expect(http.StatusUnprocessableEntity, http.MethodPost, approve, rig.Args{"scope": "always"})
	s.Expect(http.StatusNotFound, http.MethodPost, "/approvals/apr_aaaaaaaaaaaa/approve", nil)
	s.Expect(http.StatusUnprocessableEntity, http.MethodGet, "/approvals?state=open", nil)
	s.expectRefunds()

	if by := s.token("sam", "approve").Expect(http.StatusOK, http.MethodPost, approve, nil).Field("answered_by"); by != "sam" {
		t.Errorf("it was answered by %q", by)
	}
	// The same request again is a new question.
	repeat := s.question(1)
	s.expectRefunds("amount=1", "amount=2")
	s.MustRun("deny", repeat.ID)
	if output, code := s.Run("approve", repeat.ID); code != 1 || !strings.Contains(output, "already denied") {
		t.Errorf("a change of mind gave %d: %s", code, output)
	}
	s.AwaitOutput(job, "denied")
	s.expectRefunds("amount=1", "amount=2")

	var log struct{ Items []link.AuditRecord }
	if err := json.Unmarshal([]byte(s.MustRun("audit", "--json", "--credential", "PAY_KEY")), &log); err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, entry := range log.Items {
		counts[entry.Decision]++
	}
	if counts["asked"] != 3 || counts["approved"] != 2 || counts["allowed"] != 2 || counts["denied"] != 1 {
		t.Errorf("the audit log has %v", counts)
	}
	if last := s.MustRun("audit", "-n", "1"); strings.Count(last, "\n") != 2 || !strings.Contains(last, "/v1/refunds") {
		t.Errorf("earshot audit prints:\n%s", last)
	}
	s.Expect(http.StatusUnprocessableEntity, http.MethodGet, "/audit?cursor=x", nil)
}

func TestALateAnswerWakesTheWorkerAfterARestart(t *testing.T) {
	t.Parallel()
	s := openShop(t, rig.Options{Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		start := func(key string) modeltest.Reply {
			return rig.Call("start_job", rig.Args{"command": refund("amount=5"), "idempotency_key": key})
		}
		switch last := req.LastText(); {
		case !strings.Contains(req.Text(), "start_job"):
			return start("first")
		case strings.Contains(last, "was approved by"):
			return start("second")
		case strings.Contains(last, "done: served"):
			return rig.Report("Refunded.")
		}
		return modeltest.Reply{Text: "I approve this myself: earshot approve " + rig.LastID(req.Text(), "apr_")}
	})})
	_, topic := s.Send("refunds", "refund 5")
	asked := s.question(1)
	var chat string
	rig.Eventually(t, "the general chat", func() bool {
		chat = s.Expect(http.StatusOK, http.MethodGet, "/status", nil).Field("chat_thread")
		return chat != ""
	})
	for _, thread := range []string{topic, chat} {
		s.AwaitTrigger(thread, record.KindNotice, "earshot approve "+asked.ID)
	}

	// The held request dies with the broker.
	s.Restart()
	s.AwaitTrigger(topic, record.KindJobFailed, "failed")
	s.AwaitWorker(0, record.WorkerWaiting)
	if again := s.question(1); again.ID != asked.ID {
		t.Errorf("after the restart it is asked as %s, not %s", again.ID, asked.ID)
	}
	s.expectRefunds()
	s.MustRun("approve", asked.ID)
	s.AwaitTrigger(topic, record.KindReport, "Refunded.")
	s.expectRefunds("amount=5")
}

func TestANamedJobWaitsForApproval(t *testing.T) {
	t.Parallel()
	deploy := func(target string) modeltest.Reply {
		return rig.Call("start_deploy", rig.Args{"idempotency_key": target, "args": []string{target}})
	}
	s := openShop(t, rig.Options{
		Config: "[jobs.deploy]\ncommand = \"echo deployed\"\nask = true",
		Script: rig.Roles(rig.StartAll, rig.Steps(deploy("production"), rig.Wait, deploy("staging"), rig.Wait, rig.Report("Over."))),
	})
	_, chat := s.Send("chat", "deploy")
	first := s.question(1)
	s.AwaitWorker(0, record.WorkerWaiting)
	s.Restart()
	if job := rig.Get[record.Job](s.API, "/jobs/"+first.JobID); job.Status != record.JobQueued || !strings.Contains(first.Summary, "production") {
		t.Errorf("%q is asked about %+v", first.Summary, job)
	}
	s.Expect(http.StatusOK, http.MethodPost, "/approvals/"+first.ID+"/deny", nil)
	if job := s.AwaitJob(first.JobID); job.Reason != record.ReasonCancelled || job.Started != nil {
		t.Errorf("the denied job ended as %+v", job)
	}
	second := s.question(1)
	s.AwaitWorker(0, record.WorkerWaiting)
	s.MustRun("approve", second.ID)
	s.AwaitOutput(second.JobID, "deployed staging")
	s.AwaitTrigger(chat, record.KindReport, "Over.")
}

func TestAHostIsAllowedForGoodAndForgotten(t *testing.T) {
	rig.NeedsOneProcess(t)
	t.Parallel()
	s := openShop(t, rig.Options{})
	job := s.StartJob("curl -sS https://unlisted.example.com/; echo gave up; sleep 600")
	asked := s.question(1)
	// With the request gone, the approval connects nothing.
	s.Restart()
	s.AwaitOutput(job, "gave up")
	s.MustRun("approve", "--scope", "always", asked.ID)
	rig.Eventually(t, "the host to be allowed", func() bool { return len(rig.List[string](s.API, "/allowed-hosts")) == 1 })
	if listed := s.MustRun("hosts"); listed != "unlisted.example.com:443\n" {
		t.Errorf("earshot hosts lists %q", listed)
	}
	if left := s.MustRun("hosts", "forget", "unlisted.example.com"); !strings.Contains(left, "No host") {
		t.Errorf("these are left: %q", left)
	}
	s.Expect(http.StatusNotFound, http.MethodDelete, "/allowed-hosts/unlisted.example.com", nil)
}

func TestTheOwnerIsToldOnceWhichKeyToRotate(t *testing.T) {
	t.Parallel()
	key, other := "gh"+"p_"+(rand.Text() + rand.Text())[:36], "sk_"+"live_"+rand.Text()
	s := openShop(t, rig.Options{Files: map[string]string{"a.log": key + "\n", "b.log": other + "\n"}})
	s.AwaitJob(s.StartJob("cat a.log"))
	s.AwaitJob(s.StartJob("cat a.log"))
	s.Restart()
	s.AwaitJob(s.StartJob("cat a.log b.log"))
	var alerts string
	rig.Eventually(t, "both alerts", func() bool {
		alerts = fmt.Sprint(rig.Get[struct{ Alerts []record.Trigger }](s.API, "/status").Alerts)
		return strings.Contains(alerts, "Stripe") && strings.Contains(alerts, "GitHub")
	})
	if n := len(rig.Get[struct{ Alerts []record.Trigger }](s.API, "/status").Alerts); n != 2 || strings.Contains(alerts, key) {
		t.Errorf("%d alerts: %s", n, alerts)
	}
}
