package team

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// startThenAttach is a Router that starts one Worker, and gives it all that follows.
var startThenAttach = rig.Router(func(req modeltest.Request, news rig.News) rig.Args {
	started := regexp.MustCompile(`started (wkr_\w+)`).FindStringSubmatch(req.Text())
	if started == nil {
		return rig.Args{"action": "start", "task": "Do as asked."}
	}
	_, place, _ := strings.Cut(news.Text, "> send it to #")
	return rig.Args{"action": "attach", "worker": started[1], "deliver_to": place}
})

// onceAllAreRead plays a Worker that waits until it has been shown so many messages with a phrase, and is then given their IDs.
func onceAllAreRead(count int, phrase string, then func(ids []string) modeltest.Reply) modeltest.Script {
	asks := regexp.MustCompile(`(?m)^(trg_\w+) .*\n(?:.+\n)*?> .*` + phrase)
	var started atomic.Bool
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		var ids []string
		for _, ask := range asks.FindAllStringSubmatch(req.Text(), -1) {
			ids = append(ids, ask[1])
		}
		if len(ids) == count {
			return then(ids)
		}
		if !started.Swap(true) {
			return rig.Call("start_job", rig.Args{"command": "sleep 600", "idempotency_key": "work"})
		}
		return rig.Wait
	}
}

func TestEachReviewCommentIsAnsweredInItsOwnThread(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.StartAll, onceAllAreRead(3, "Rename", func(ids []string) modeltest.Reply {
		return modeltest.Calls(
			modeltest.Call("report", rig.Args{"status": "progress", "answers": ids[0], "text": "Kept, as the API has that name."}),
			modeltest.Call("report", rig.Args{"status": "done", "text": "Renamed the rest."}),
		)
	})), "")
	number := o.openPull("sums")
	var threads []int64
	for i, author := range []string{"sam-hub", "sam-hub", "mallory", "sam-hub"} {
		threads = append(threads, o.github.Comment(githubtest.Comment{Number: number, Author: author, Path: "sum.txt", Body: "Rename this."}))
		if o.deliver(); i == 0 {
			o.AwaitWorker(0, record.WorkerWaiting)
		}
	}
	own, rest := o.comments(1, "Kept"), o.comments(2, "Renamed the rest.")
	got := []int64{own[0].InReplyTo, min(rest[0].InReplyTo, rest[1].InReplyTo), max(rest[0].InReplyTo, rest[1].InReplyTo)}
	if want := slices.Delete(threads, 2, 3); !slices.Equal(got, want) || len(o.comments(3, "")) != 3 {
		t.Errorf("the answers are in the threads %v, want %v", got, want)
	}
	if footers := o.comments(1, "No files were changed"); len(footers) != 1 {
		t.Errorf("%d comments have the footer", len(footers))
	}
	if o.prompted("recall it for the rest") {
		t.Error("a complete comment has a pointer to more")
	}
}

func TestEachAttachedPullRequestHearsTheOutcome(t *testing.T) {
	answers := rig.Steps(rig.Call("report", rig.Args{"status": "blocked", "text": "May I look?"}), rig.Report("One cause."))
	o := openOffice(t, rig.Roles(startThenAttach, onceAllAreRead(2, "CI failed", func([]string) modeltest.Reply {
		return answers(t.Context(), modeltest.Request{})
	})), "")
	for i, branch := range []string{"first", "second"} {
		o.openPull(branch)
		o.github.Run(githubtest.Run{Actor: "sam-hub", Branch: branch, Commit: o.head(branch), Jobs: []githubtest.Job{
			{Name: "test", Failed: true, Log: "--- FAIL: TestSum (0.00s)\nFAIL\n"},
		}})
		if o.deliver(); i == 0 {
			o.AwaitWorker(0, record.WorkerWaiting)
		}
	}
	o.comments(2, "May I look?")
	o.github.Comment(githubtest.Comment{Number: 1, Author: "sam-hub", Body: "@earshot yes"})
	o.deliver()
	if heard := o.comments(2, "One cause."); heard[0].Number+heard[1].Number != 3 {
		t.Errorf("the reports are %+v", heard)
	}
	for _, req := range o.Model.Requests() {
		if times := strings.Count(req.Text(), "CI failed on PR #1"); times > 1 {
			t.Errorf("one failure is shown %d times:\n%s", times, req.Text())
		}
	}
}

func TestSmallTalkCostsOneCallAndNoPost(t *testing.T) {
	o := openOffice(t, rig.Roles(startThenAttach, rig.Steps(
		rig.Call("watch", rig.Args{"kinds": []string{"release"}, "repo": githubtest.Repo, "text": "It is out."}),
		rig.Report("Mended."), modeltest.Reply{}, rig.Call("report", rig.Args{"status": "silent"}),
		modeltest.Reply{Text: "On main."}, modeltest.Reply{Text: "I have answered."},
		rig.Call("write_file", rig.Args{"path": "more.txt", "content": "more\n"}), rig.Call("report", rig.Args{"status": "silent"}),
		rig.Report("Added more."),
		rig.Call("report", rig.Args{"status": "silent"}), rig.Report("For the others."),
	)), incidents)
	root := o.mention("mend the sum")
	o.AwaitWorker(0, record.WorkerDone)
	for _, turn := range []struct {
		text  string
		calls int
	}{{"thanks!", 1}, {"lunch, anyone?", 1}, {"which branch was that?", 2}, {"add more", 3}} {
		before := len(o.Model.Requests())
		o.slack.Say(slacktest.Message{Channel: "C1", ThreadTS: root.TS, User: "USAM", Text: turn.text})
		rig.Eventually(t, "a call for "+turn.text, func() bool { return len(o.Model.Requests()) > before })
		if o.AwaitWorker(0, record.WorkerDone); len(o.Model.Requests())-before != turn.calls {
			t.Errorf("%q cost %d calls, want %d", turn.text, len(o.Model.Requests())-before, turn.calls)
		}
	}
	for i, post := range o.slack.WaitPosts(4)[1:] { // The first is about its watch.
		if want := []string{"Mended.", "On main.", "Added more."}[i]; !strings.HasPrefix(post.Text, want) {
			t.Errorf("post %d is %q, want %q", i, post.Text, want)
		}
	}
	o.mention("send it to #incidents")
	o.awaitPostIn("C2", "For the others.")
}

func TestAPersonHasOneNameOnEveryChannel(t *testing.T) {
	o := openOffice(t, rig.Router(func(modeltest.Request, rig.News) rig.Args { return rig.Args{"action": "reply", "text": "Seen."} }), "")
	o.mention("ask <@USAM> about the zebra")
	o.slack.WaitPosts(1)
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "A zebra", Body: "@earshot look"})
	o.github.Open(githubtest.Topic{Author: "mallory", Title: "Another zebra", Body: "@earshot look"})
	o.deliver()
	o.comments(1, "Seen.")
	prompt := o.Model.Requests()[1].Text()
	for _, want := range []string{`from sam in .*, by slack \(a mention\)`, `from sam in .*, by github`, `ask @sam about`} {
		if !regexp.MustCompile(want).MatchString(prompt) || strings.Contains(prompt, "USAM") || strings.Contains(prompt, "sam-hub") {
			t.Errorf("want %s and no handle in:\n%s", want, prompt)
		}
	}
	for _, author := range []string{"sam", "USAM", "Sam-Hub"} {
		hits := rig.Get[search.Results](o.API, "/search?q=zebra&author="+author).Items
		if len(hits) != 2 || !strings.Contains(hits[0].Summary, "from sam:") || !strings.Contains(hits[1].Summary, "from sam:") {
			t.Errorf("a search by %s finds %+v", author, hits)
		}
	}
}

func TestAScheduleAndAWatchKnowTheirAskerByName(t *testing.T) {
	o := openOffice(t, callThenTell(func(news rig.News) []modeltest.Reply {
		switch {
		case strings.Contains(news.Text, "> remind me"):
			return []modeltest.Reply{rig.Call("schedule", rig.Args{"action": "add", "trigger": news.ID, "in": "1s", "text": "Stretch."})}
		case strings.Contains(news.Text, "someone answers"):
			here := rig.LastID(news.Text, "thr_")
			return []modeltest.Reply{rig.Call("watch", rig.Args{"trigger": news.ID, "kinds": []string{"message"}, "thread": here})}
		}
		return nil
	}), "")
	asked := o.mention("tell me when someone answers")
	o.awaitPostIn("C1", "wch_")
	o.slack.Say(slacktest.Message{Channel: "C1", ThreadTS: asked.TS, User: "USAM", Text: "<@" + slacktest.BotUser + "> remind me"})
	rig.Eventually(t, "the run", func() bool { return o.prompted("schedule from ") })
	if watches := o.watches(); o.prompted("USAM") || len(watches) != 1 || watches[0].Fired > 0 {
		t.Errorf("a prompt has a handle, or the asker's own message fired their watch: %+v", watches)
	}
}
