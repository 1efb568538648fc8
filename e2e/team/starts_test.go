package team

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// splitter is a Router that starts so many Workers for a message that says "split", and attaches any other to the second of them.
func splitter(count int) modeltest.Script {
	second := regexp.MustCompile(`- (wkr_\w+) \w+: Piece 2`)
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		decisions := []rig.Args{}
		for _, news := range rig.NewsIn(req) {
			switch listed := second.FindStringSubmatch(news.Text); {
			case strings.Contains(news.Text, "> split") || strings.Contains(news.Text, "@earshot split"):
				for n := range count {
					task := fmt.Sprintf("Piece %d", n+1)
					decisions = append(decisions, rig.Args{"trigger": news.ID, "action": "start", "task": task, "text": "All have begun."})
				}
			case listed != nil:
				decisions = append(decisions, rig.Args{"trigger": news.ID, "action": "attach", "worker": listed[1]})
			default:
				decisions = append(decisions, rig.Args{"trigger": news.ID, "action": "ignore"})
			}
		}
		return rig.Call("route", rig.Args{"decisions": decisions})
	}
}

func TestThreeStartsMakeThreeWorkersAndALaterMessageFindsItsOwn(t *testing.T) {
	o := openOffice(t, rig.Roles(splitter(3), func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.LastText(), "> and the tests") {
			return rig.Report("Tests too.")
		}
		return rig.Report("Renamed.")
	}), "")
	asked := o.mention("split this in three")
	for n := range 3 {
		if report := o.AwaitWorker(n, record.WorkerDone).Report.Text; !strings.HasPrefix(report, fmt.Sprintf("Part %d of 3:", n+1)) {
			t.Errorf("a report does not say which part it is: %s", report)
		}
	}
	o.slack.Say(slacktest.Message{Channel: "C1", User: "UEVE", ThreadTS: asked.TS, Text: "split it again, in secret"})
	o.slack.Say(slacktest.Message{Channel: "C1", User: "USAM", ThreadTS: asked.TS, Text: "and the tests of the second"})
	if last := o.slack.WaitPosts(5)[4]; !strings.Contains(last.Text, "Part 2 of 3") || !strings.Contains(last.Text, "Tests too.") {
		t.Errorf("the answer is %q", last.Text)
	}
	if workers := rig.List[record.Worker](o.API, "/workers"); len(workers) != 3 || o.prompted("in secret") {
		t.Errorf("a stranger was heard, or there are %d Workers", len(workers))
	}

	third := o.AwaitWorker(2, record.WorkerDone)
	output := o.MustRun("send", "--wait", "--thread", third.ThreadID, "and the tests, "+third.ID)
	if !strings.Contains(output, "Part 3 of 3") {
		t.Errorf("a message that names its Worker is answered with: %s", output)
	}
}

func TestAMergeStandsDownAllWorkersOfAPullRequest(t *testing.T) {
	o := openOffice(t, rig.Roles(splitter(2), func(context.Context, modeltest.Request) modeltest.Reply {
		return rig.Call("report", rig.Args{"status": "blocked", "text": "Which way?"})
	}), "")
	number := o.openPull("feature")
	o.github.Comment(githubtest.Comment{Number: number, Author: "sam-hub", Body: "@earshot split the review"})
	o.deliver()
	o.comments(2, "Which way?")
	o.github.Merge("sam-hub", number)
	o.deliver()
	o.AwaitWorker(0, record.WorkerStopped)
	o.AwaitWorker(1, record.WorkerStopped)
}

func TestPlanFirstHoldsEachStartAndTooManyAreRefused(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if !strings.Contains(req.LastText(), "over the limit of 10") {
			return splitter(11)(ctx, req)
		}
		req.Messages = req.Messages[:1]
		return splitter(2)(ctx, req)
	}, func(context.Context, modeltest.Request) modeltest.Reply {
		return rig.Call("plan", rig.Args{"steps": []string{"Rename"}})
	})})
	w.Send("rename", "split this, but plan first")
	for n := range 2 {
		if worker := w.AwaitWorker(n, record.WorkerBlocked); worker.Agreement != record.PlanProposed || !strings.HasSuffix(worker.Share, "of 2") {
			t.Errorf("a Worker is %+v", worker)
		}
	}
}
