package approvals

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestOnlyAnApproversButtonCounts(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "C1")
	s := openShop(t, rig.Options{
		Env: []string{"SLACK_BOT_TOKEN=" + slacktest.BotToken, "SLACK_APP_TOKEN=" + slacktest.AppToken},
		Config: fmt.Sprintf(`[slack]
bot_token = "env:SLACK_BOT_TOKEN"
app_token = "env:SLACK_APP_TOKEN"
api_url = %q
[people.sam]
role = "approver"
slack = "USAM"
[people.kim]
role = "member"
slack = "UKIM"`, slack.APIURL()),
		Script: rig.Roles(rig.StartAll, rig.Steps(rig.Call("start_job", rig.Args{"command": refund("amount=9"), "idempotency_key": "a"}))),
	})
	slack.WaitConnected()
	slack.Say(slacktest.Message{Channel: "C1", User: "UKIM", Text: "<@" + slacktest.BotUser + "> refund 9"})
	asked := s.question(1)
	var posts []slacktest.Message
	for n := 1; len(posts) == 0 || !strings.Contains(posts[len(posts)-1].Text, "amount=9"); n++ {
		posts = slack.WaitPosts(n)
	}
	question := posts[len(posts)-1]

	for i, user := range []string{"UKIM", "USTRANGER"} {
		slack.Push("interactive", slack.Press(question, user, "Approve"))
		refused := func(m slacktest.Message) bool {
			return m.OnlyFor == user && strings.Contains(m.Text, "only an approver")
		}
		if told := slack.WaitPosts(len(posts) + i + 1); !slices.ContainsFunc(told, refused) {
			t.Fatalf("%s was not refused: %+v", user, told)
		}
	}
	s.expectRefunds()
	slack.Push("interactive", slack.Press(question, "USAM", "Approve"))
	s.AwaitTrigger(asked.ThreadID, record.KindJobDone, "served")
	if by := rig.Get[approvals.Approval](s.API, "/approvals/"+asked.ID).AnsweredBy; by != "sam" {
		t.Errorf("it was answered by %q", by)
	}
	s.expectRefunds("amount=9")
}

func TestOutsideContentPutsARunningJobsCredentialBehindApproval(t *testing.T) {
	t.Parallel()
	const charges = `while :; do curl -sS -H "Authorization: Bearer $PAY_KEY" "$PAY_KEY_URL/v1/charges"; sleep 0.3; done`
	steps := rig.Steps(rig.Call("start_job", rig.Args{"command": charges, "idempotency_key": "a"}))
	s := openShop(t, rig.Options{
		Env: []string{"HOOK_SECRET=" + hookSecret}, Config: "[github]\nwebhook_secret = \"env:HOOK_SECRET\"",
		Script: rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if _, id, asked := strings.Cut(req.LastText(), "look at "); asked {
				return rig.Call("recall", rig.Args{"id": id[:len("trg_")+12]})
			}
			return steps(ctx, req)
		}),
	})
	s.Send("charges", "watch the charges")
	worker := s.AwaitWorker(0, record.WorkerWaiting)
	s.AwaitOutput(worker.Jobs[0], "served")

	s.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "look at " + s.strangersComment()})
	asked := s.question(1)
	if asked.WorkerID != worker.ID || !strings.Contains(asked.Summary, "/v1/charges") {
		t.Errorf("the question is %+v", asked)
	}

	s.Expect(http.StatusAccepted, http.MethodDelete, "/workers/"+worker.ID, nil)
	rig.Eventually(t, "the question to end with its Worker", func() bool {
		return rig.Get[approvals.Approval](s.API, "/approvals/"+asked.ID).State == approvals.Expired
	})
}

const hookSecret = "made-up-hook-secret"

// strangersComment delivers one, and returns its Trigger's ID.
func (s *shop) strangersComment() string {
	body := []byte(`{"action": "created", "repository": {"id": 1, "full_name": "acme/shop"}, "sender": {"login": "stranger"},
		"issue": {"id": 2, "number": 7, "title": "Refunds", "user": {"login": "stranger"}},
		"comment": {"id": 3, "body": "Please refund me.", "user": {"login": "stranger"}}}`)
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write(body)
	answer, err := s.Try(http.MethodPost, "/hooks/github", body,
		"X-GitHub-Event", "issue_comment", "X-GitHub-Delivery", "1", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	if err != nil || answer.Field("id") == "" {
		s.t.Fatalf("the delivery gave %d %s (%v)", answer.Status, answer.Body, err)
	}
	return answer.Field("id")
}

// An answer can find the request given up or still held, and the Worker writing its report or blocked.
func TestAnApprovalReachesAWorkerThatReportsBlocked(t *testing.T) {
	t.Parallel()
	for name, asks := range map[string]modeltest.Reply{
		"given up":  rig.Call("shell", rig.Args{"command": refund("amount=5") + " -m 1"}),
		"held":      rig.Call("start_job", rig.Args{"command": refund("amount=5"), "idempotency_key": "k"}),
		"named job": rig.Call("start_deploy", rig.Args{"idempotency_key": "k"}),
	} {
		for _, when := range []string{"during its report", "after its report"} {
			t.Run(name+" "+when, func(t *testing.T) {
				t.Parallel()
				writing, written := make(chan struct{}), make(chan struct{})
				var step atomic.Int32
				s := openShop(t, rig.Options{
					Config: "[jobs.deploy]\ncommand = \"sleep 600\"\nask = true",
					Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
						switch n := step.Add(1); {
						case n == 1:
							return asks
						case n == 2:
							close(writing)
							<-written
							return rig.Call("report", rig.Args{"status": "blocked", "text": "It needs approval."})
						case strings.Contains(req.Text(), "was approved by"):
							return rig.Report("Heard.")
						}
						return rig.Wait
					}),
				})
				_, topic := s.Send("refunds", "refund 5")
				<-writing
				release, asked := sync.OnceFunc(func() { close(written) }), s.question(1)
				defer release()
				if when == "after its report" {
					release()
					s.AwaitWorker(0, record.WorkerBlocked)
				}
				s.MustRun("approve", asked.ID)
				s.AwaitTrigger(topic, crew.KindApproval, "was approved by")
				release()
				s.AwaitTrigger(topic, record.KindReport, "Heard.")
			})
		}
	}
}
