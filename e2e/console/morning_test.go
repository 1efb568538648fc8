package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A morning is Earshot after a night's work: a pull request whose CI it mended,
// a job that still runs, a question, and a refund that waits for approval.
type morning struct {
	*rig.World
	fixed, building, blocked, refunding record.Worker
	refunds                             atomic.Int32
}

const (
	roundingTest = `echo "=== RUN   TestRounding"
if grep -q RoundToEven money.go; then echo "--- PASS: TestRounding (0.00s)"; echo "ok  	shop/money	0.012s"
else echo "    money_test.go:31: 2.675 rounds to 2.67, want 2.68"; echo "--- FAIL: TestRounding (0.00s)"; echo "FAIL	shop/money	0.014s"; exit 1; fi
`
	longBuild = `for i in $(seq 1 60); do echo "compiling package $i of 212"; done; sleep 600`
	prices    = `[providers.test.models.small]
price = { input = 1, output = 5, cache_read = 0.1 }
[providers.test.models.large]
price = { input = 5, output = 25, cache_read = 0.5 }
`
)

// byTask plays each Worker from the list whose key is in its prompt.
func byTask(scripts map[string][]modeltest.Reply) modeltest.Script {
	plays := map[string]modeltest.Script{}
	for task, replies := range scripts {
		plays[task] = rig.Steps(replies...)
	}
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		for task, play := range plays {
			if strings.Contains(req.System+req.Messages[0].Text, task) {
				return play(ctx, req)
			}
		}
		return rig.Wait
	}
}

func startJob(command, key string) modeltest.Reply {
	return rig.Call("start_job", rig.Args{"command": command, "idempotency_key": key})
}

func morningScript() modeltest.Script {
	const fix, build, upgrade, refund = "Fix the rounding test that fails in CI", "Build the release candidate", "Upgrade the Postgres driver", "Refund the double charge on order 1042"
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		for phrase, task := range map[string]string{"ci_failed": fix, "release": build, "driver": upgrade, "twice": refund} {
			if strings.Contains(news.Text, phrase) {
				return rig.Args{"action": "start", "task": task}
			}
		}
		return rig.Args{"action": "reply", "text": "CI failed on **Round half to even** (thr_pr_1). A Worker fixed it, and the branch is ready for you. The release build is still going."}
	})
	workers := byTask(map[string][]modeltest.Reply{
		fix: {
			rig.Call("shell", rig.Args{"command": "grep -n math. money.go"}),
			rig.Call("edit_file", rig.Args{"path": "money.go", "old_text": "math.Floor(", "new_text": "math.RoundToEven("}),
			startJob("sh test.sh", "verify"),
		},
		build:   {startJob("sh release.sh", "build")},
		upgrade: {rig.Call("report", rig.Args{"status": "blocked", "text": "Version 6 drops PostgreSQL 12, which staging still runs. Upgrade anyway?"})},
		refund:  {startJob(`until curl -fsS -X POST -H "Authorization: Bearer $STRIPE_KEY" "$STRIPE_KEY_URL/v1/refunds" -d charge=ch_1042; do sleep 1; done`, "refund")},
	})
	return rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if last := req.LastText(); strings.Contains(last, "job_done") && strings.Contains(req.Text(), "sh test.sh") {
			return rig.Report("`Cents` cut the half cent off where it should round to even. Fixed in `money.go`, and the test passes.", rig.LastID(req.Text(), "job_"))
		}
		return workers(ctx, req)
	})
}

func newMorning(t *testing.T) *morning {
	m, github := &morning{}, githubtest.New(t)
	stripe := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { m.refunds.Add(1) }))
	t.Cleanup(stripe.Close)
	m.World = rig.Start(t, rig.Options{
		Script: morningScript(), Worker: `credentials = ["STRIPE_KEY"]`,
		Env: []string{"HOOK=" + github.Secret, "FORGE=" + github.Token, "STRIPE_KEY=made-up-" + github.Secret},
		Config: prices + fmt.Sprintf(`[people.sam]
role = "owner"
github = "sam"
[github]
webhook_secret = "env:HOOK"
token = "env:FORGE"
api_url = %q
[credentials.STRIPE_KEY]
value = "env:STRIPE_KEY"
url = %q
allow = ["GET /v1/charges", "GET /v1/charges/*"]
ask = ["POST /v1/refunds"]`, github.URL, stripe.URL),
		Files: map[string]string{
			"test.sh": roundingTest, "release.sh": longBuild,
			"money.go": "package money\n\nimport \"math\"\n\n// Cents rounds an amount to whole cents.\nfunc Cents(amount float64) int64 {\n\treturn int64(math.Floor(amount * 100))\n}\n",
		},
	})
	head := m.Git("rev-parse", "HEAD")
	number := github.Open(githubtest.Topic{Author: "sam", Title: "Round half to even", Body: "Totals were a cent off.", Branch: "rounding", Head: head})
	github.Comment(githubtest.Comment{Number: number, Author: "passer-by", Body: "Any news on this?"})
	github.Run(githubtest.Run{Actor: "sam", Branch: "rounding", Commit: head, Jobs: []githubtest.Job{{
		Name: "test", Failed: true, Log: "=== RUN   TestRounding\n    money_test.go:31: 2.675 rounds to 2.67, want 2.68\n--- FAIL: TestRounding (0.00s)\nFAIL\n##[error]Process completed with exit code 1.\n",
	}}})
	github.DeliverTo(m.URL + "/hooks/github")
	m.fixed = m.AwaitWorker(0, record.WorkerDone)
	m.Send("chat", "Cut a release candidate from main")
	m.building = m.AwaitWorker(1, record.WorkerWaiting)
	m.Send("dependencies", "Move to the new driver")
	m.blocked = m.AwaitWorker(2, record.WorkerBlocked)
	m.Send("support", "Order 1042 was charged twice")
	m.refunding = m.AwaitWorker(3, record.WorkerWaiting)
	_, chat := m.Send("chat", "What happened overnight?")
	m.AwaitTrigger(chat, record.KindReply, "CI failed")
	return m
}
