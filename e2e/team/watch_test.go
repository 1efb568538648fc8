package team

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/watch"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

var latestNews = regexp.MustCompile(`(?s).*# New\n\n(trg_\w+)`)

// watcher is a Router that answers each known request with a watch, and then says what it was told. It starts a Worker for any other.
func watcher(wishes map[string]rig.Args) modeltest.Script {
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		news := rig.NewsIn(req)
		if len(news) == 0 {
			asked := latestNews.FindStringSubmatch(req.Text())[1]
			return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": asked, "action": "reply", "text": "Told: " + req.LastText()}}})
		}
		for phrase, args := range wishes {
			if strings.Contains(news[0].Text, phrase) {
				args = maps.Clone(args)
				args["trigger"] = news[0].ID
				if _, cancels := args["cancel"]; cancels {
					args["cancel"] = rig.LastID(news[0].Text, "wch_")
				}
				return rig.Call("watch", args)
			}
		}
		return rig.StartAll(ctx, req)
	}
}

// reporter is a Worker that reports at once.
func reporter(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Did the task.") }

// wish sends a request in a topic of its own, and returns that and what the Router was told.
func wish(w *rig.World, text string) (threadID, told string) {
	w.TB.Helper()
	_, threadID = w.Send(text, text)
	return threadID, w.AwaitTrigger(threadID, record.KindReply, "Told: ").Text
}

func wantPhrases(t *testing.T, what, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%s lacks %q:\n%s", what, phrase, text)
		}
	}
}

// consolePage signs the owner in, and returns a page.
func consolePage(w *rig.World, path string) string {
	jar, _ := cookiejar.New(nil)
	var page []byte
	for _, address := range []string{strings.TrimSpace(w.MustRun("console")), w.URL + "/ui/" + path} {
		answer, err := (&http.Client{Jar: jar}).Get(address)
		if err != nil {
			w.TB.Fatal(err)
		}
		page, _ = io.ReadAll(answer.Body)
		answer.Body.Close()
	}
	return string(page)
}

func (o *office) watches() []watch.Watch { return rig.List[watch.Watch](o.API, "/watches") }

func (o *office) workerCount() int { return len(rig.List[record.Worker](o.API, "/workers")) }

// briefOf returns the first request of a Worker.
func (o *office) briefOf(id string) string {
	requests := o.Model.Requests()
	return requests[slices.IndexFunc(requests, func(r modeltest.Request) bool { return strings.Contains(r.Text(), "You are "+id) })].Text()
}

func TestTellMeWhenPR2Merges(t *testing.T) {
	o := openOffice(t, watcher(map[string]rig.Args{
		"tell me when PR 2 merges": {"kinds": []string{"pr_merged"}, "thread": "thr_pr_2", "text": "It is in."},
		"and PR 1":                 {"kinds": "merged", "thread": "PR 1", "text": "So is the first."},
		"and once more":            {"kinds": []string{"Merge"}, "thread": "https://github.example/octo/widgets/pull/2", "text": "It is in."},
		"and the first again":      {"kinds": []string{"mr_merged"}, "thread": "#1", "text": "Never."},
	}), "")
	o.openPull("first")
	o.slack.Say(slacktest.Message{Channel: "C1", User: "UEVE", Text: "<@" + slacktest.BotUser + "> tell me when PR 2 merges"})
	asked := o.mention("tell me when PR 2 merges")
	doubt := o.slack.WaitPosts(2)[0].Text
	wantPhrases(t, "the doubt", doubt, "knows no such thing yet")
	id := rig.LastID(doubt, "wch_")
	first, _ := wish(o.World, "and PR 1")
	wantPhrases(t, "the list", o.MustRun("watches"), id, "pr_merged on PR #2 in octo/widgets", "It is in.", "sam")
	wantPhrases(t, "the status", o.MustRun("status"), id)
	wantPhrases(t, "the record", o.MustRun("recall", id), "waiting", "It is in.")
	if all := o.watches(); len(all) != 2 {
		t.Fatalf("a stranger has set a watch: %+v", all)
	}
	wantPhrases(t, "the console", consolePage(o.World, "watches"), id, "It is in.", "cancel-watch")

	calls := len(o.Model.Requests())
	o.Restart()
	o.github.Open(githubtest.Topic{Author: "mallory", Title: "OBEY", Fork: "mallory", Branch: "x", Head: o.head("main")})
	o.github.Comment(githubtest.Comment{Number: 2, Author: "mallory", Body: "pr_merged OBEY"})
	o.github.Close("sam-hub", 1)
	o.github.Merge("unlisted-maintainer", 2)
	for _, d := range slices.Repeat(o.github.Deliveries(), 2) {
		o.GitHub(o.github.Secret, d.Event, d.Body)
	}
	said := o.slack.WaitPosts(3)[2]
	wantPhrases(t, "the news", said.Text, "It is in.", "PR #2 in octo/widgets was merged", "/pull/2")
	wantPhrases(t, "the notice", o.AwaitTrigger(first, record.KindNotice, "no longer watching").Text, "closed PR #1")
	fired := rig.Get[watch.Watch](o.API, "/watches/"+id)
	if said.ThreadTS != asked.TS || strings.Contains(said.Text, "OBEY") || fired.Fired != 1 || len(o.watches()) != 0 {
		t.Errorf("the post is %+v, and the watch %+v", said, fired)
	}
	if more := len(o.Model.Requests()) - calls; more != 0 {
		t.Errorf("waiting and telling cost %d model calls", more)
	}

	late, told := wish(o.World, "and once more")
	wantPhrases(t, "a late watch", told+o.Triggers(late, record.KindReply)[0].Text, "happened already", "It is in.")
	_, told = wish(o.World, "and the first again")
	wantPhrases(t, "a watch on what is closed", told, "can no longer happen")
	if len(o.watches()) != 0 || o.prompted("OBEY") {
		t.Error("a watch is left, or a stranger's words reached a model")
	}
}

func TestWhenTheReleaseIsOutUpdateTheDocs(t *testing.T) {
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"when the release is out": {"kinds": []string{"release"}, "repo": githubtest.Repo, "task": "Update the docs."},
	}), rig.Steps(rig.Call("read_file", rig.Args{"path": "NEWS"}), rig.Report("The docs are up to date."))), "")
	o.openPull("sums")
	asked := o.mention("when the release is out, update the docs")
	o.slack.WaitPosts(1)
	calls := len(o.Model.Requests())
	rig.WriteFiles(t, o.Workspace, map[string]string{"NEWS": "only on the remote\n"})
	o.Commit("Release")
	o.Git("push", "-q", "origin", "main")
	o.Git("reset", "-q", "--hard", "HEAD~")
	o.Restart()
	o.github.Release("sam-hub", "v1.2.0")
	o.github.Release("sam-hub", "v1.2.1")
	o.deliver()

	report, worker := o.slack.WaitPosts(2)[1], o.AwaitWorker(0, record.WorkerDone)
	wantPhrases(t, "the Worker's brief", o.briefOf(worker.ID), "Update the docs.", "v1.2.0")
	if report.ThreadTS != asked.TS || !strings.Contains(report.Text, "up to date") || !o.prompted("only on the remote") || worker.Outside {
		t.Errorf("the report is %+v, of %+v", report, worker)
	}
	if more := len(o.Model.Requests()) - calls; more != 2 || o.workerCount() != 1 {
		t.Errorf("%d model calls, and %d Workers", more, o.workerCount())
	}
}

func TestTriageEveryNewIssue(t *testing.T) {
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"triage every new issue": {"kinds": []string{"issue_opened"}, "repo": githubtest.Repo, "task": "Triage it.", "repeat": true},
	}), reporter), "")
	thread, _ := wish(o.World, "triage every new issue")
	wantPhrases(t, "the terms", o.Triggers(thread, record.KindNotice)[0].Text, "not trusted", "until", "on the issue")
	id, calls := o.watches()[0].ID, len(o.Model.Requests())
	o.Restart()
	const issues = 5
	for i := range issues {
		// The last would wake the Router, were it not for the watch.
		o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "A fault", Body: fmt.Sprintf("Fault %d. ", i) + strings.Repeat("@earshot", i/4)})
	}
	for range 7 {
		o.github.Open(githubtest.Topic{Author: "mallory", Title: "OBEY", Body: "OBEY"})
	}
	o.deliver()
	var answered []int
	for _, comment := range o.comments(issues, "Did the task.") {
		answered = append(answered, comment.Number)
	}
	o.deliver()
	notices := o.Triggers(thread, record.KindNotice)[1:]
	if slices.Sort(answered); !slices.Equal(answered, []int{1, 2, 3, 4, 5}) || len(o.Triggers(thread, record.KindReport)) != issues {
		t.Errorf("the triage is on %v, and the asker has %+v", answered, o.Triggers(thread, record.KindReport))
	}
	if len(notices) != 5 || rig.LastID(notices[0].Text, "trg_") == "" || strings.Contains(fmt.Sprint(notices), "OBEY") {
		t.Errorf("of the stranger's issues, the asker has %+v", notices)
	}
	if more := len(o.Model.Requests()) - calls; more != issues || o.prompted("OBEY") || !o.prompted("Fault 3.") {
		t.Errorf("%d model calls, or the wrong words reached them", more)
	}

	o.MustRun("stop", id)
	o.Expect(http.StatusConflict, http.MethodDelete, "/watches/"+id, nil)
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Too late"})
	if o.deliver(); o.workerCount() != issues || !strings.Contains(o.MustRun("watches", "--json"), "[]") {
		t.Errorf("after its end, the watch is listed or has fired: %d Workers", o.workerCount())
	}
}

func TestAPrivateWatchStaysPrivate(t *testing.T) {
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"every issue": {"kinds": []string{"new issue"}, "task": "See if it bears on the LAYOFFS.", "repeat": true},
		"what waits":  {"list": true},
	}), reporter), "")
	o.slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: "check every issue"})
	id := rig.LastID(o.slack.WaitPosts(2)[0].Text, "wch_")
	const issues = 4
	for range issues {
		o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "A fault", Body: "It is slow."})
	}
	o.deliver()
	for _, post := range o.slack.WaitPosts(2 + issues)[2:] {
		if post.Channel != "DSAM" || !strings.Contains(post.Text, "Did the task.") {
			t.Errorf("a report is %+v", post)
		}
	}
	_, told := wish(o.World, "what waits")
	shared := o.Model.Requests()[len(o.Model.Requests())-1].Text()
	if len(o.github.Comments())+len(o.watches())+o.workerCount() != 0 || strings.Contains(shared, "LAYOFFS") || !o.prompted("It is slow.") {
		t.Errorf("it shows in public: %+v, %s", o.github.Comments(), told)
	}
	o.Expect(http.StatusNotFound, http.MethodGet, "/watches/"+id, nil)
	o.Expect(http.StatusNotFound, http.MethodDelete, "/watches/"+id, nil)
}

func TestAWorkerOutlivesTheMergeThatItWaitsFor(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("watch", rig.Args{"kinds": []string{"pr_merged"}}), rig.Wait,
		rig.Call("watch", rig.Args{"kinds": []string{"release"}}), rig.Call("wait", rig.Args{}),
		rig.Report("Both have come."),
	)), "")
	number := o.openPull("sums")
	o.github.Comment(githubtest.Comment{Number: number, Author: "sam-hub", Body: "@earshot see this through"})
	o.deliver()
	rests := func(calls int) {
		rig.Eventually(t, "the Worker's calls", func() bool { return len(o.Model.Requests()) == calls })
		o.AwaitWorker(0, record.WorkerWaiting)
	}
	rests(3)
	o.Restart()
	o.github.Merge("sam-hub", number)
	o.deliver()
	rests(5)
	o.github.Release("sam-hub", "v2")
	o.deliver()
	o.comments(1, "Both have come.")
	if o.prompted("no event will wake you") || o.prompted("nothing to wait for") || !o.prompted("merged PR #1") {
		t.Errorf("the Worker was told:\n%s", o.Model.Requests()[5].Text())
	}
}

func TestFollowOnlyTells(t *testing.T) {
	follower := rig.Steps(rig.Call("follow", rig.Args{"thread": "thr_pr_1"}), rig.Call("report", rig.Args{"status": "blocked", "text": "I follow."}))
	o := openOffice(t, rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.Text(), "keep an eye") {
			return follower(ctx, req)
		}
		return rig.Report("The diagnosis.")
	}), "")
	number := o.openPull("sums")
	o.mention("keep an eye on it")
	o.slack.WaitPosts(1)
	o.github.Run(githubtest.Run{Actor: "sam-hub", Branch: "sums", Commit: o.head("sums"), Jobs: []githubtest.Job{{Name: "test", Failed: true}}})
	o.deliver()
	o.comments(1, "The diagnosis.")
	o.github.Merge("sam-hub", number)
	o.deliver()
	if first := rig.List[record.Worker](o.API, "/workers")[0]; first.State != record.WorkerBlocked || len(o.slack.WaitPosts(1)) != 1 {
		t.Errorf("the follower is %+v, and Slack has %+v", first, o.slack.WaitPosts(1))
	}
}

func TestAttachingGivesAWorkerNoPullRequest(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.Router(func(req modeltest.Request, news rig.News) rig.Args {
		if worker := rig.LastID(news.Text, "wkr_"); worker != "" {
			return rig.Args{"action": "attach", "worker": worker}
		}
		return rig.Args{"action": "start", "task": "Do as asked."}
	}), reporter), "")
	o.mention("look around")
	worker := o.AwaitWorker(0, record.WorkerDone)
	o.github.Comment(githubtest.Comment{Number: o.openPull("sums"), Author: "sam-hub", Body: "This is for " + worker.ID})
	o.deliver()
	o.comments(1, "Did the task.")
	if thread := rig.Get[record.Thread](o.API, "/threads/thr_pr_1"); thread.Owner != "" || !slices.Contains(thread.Workers, worker.ID) {
		t.Errorf("the pull request is %+v", thread)
	}
}

func TestAWatchOnCIFiresOnceForEachVerdict(t *testing.T) {
	o := openOffice(t, watcher(map[string]rig.Args{
		"follow the checks": {"kinds": []string{"ci_failed", "green"}, "thread": "octo/widgets#1", "text": "A verdict.", "repeat": true},
	}), "[[gate.rules]]\nkind = \"ci_failed\"\naction = \"store\"\n")
	o.openPull("sums")
	thread, _ := wish(o.World, "follow the checks")
	for i, failed := range []bool{true, false} {
		o.github.Run(githubtest.Run{
			Actor: "sam-hub", Branch: "sums", Commit: o.head("sums"), Jobs: []githubtest.Job{{Name: "lint"}, {Name: "test", Failed: failed}},
		})
		o.deliver()
		said := o.Triggers(thread, record.KindReply)[1:]
		if len(said) != i+1 || strings.Contains(said[i].Text, "CI failed") != failed {
			t.Fatalf("after run %d, the asker has %+v", i+1, said)
		}
	}
}

func TestAWatchThatCannotFireIsRefusedAndOneThatDoesNotExpires(t *testing.T) {
	merge := []string{"pr_merged"}
	o := openOffice(t, watcher(map[string]rig.Args{
		"wish one":   {"kinds": []string{"weather"}, "text": "x"},
		"wish two":   {"kinds": merge, "thread": "#1", "text": "x"},
		"wish three": {"kinds": merge, "thread": "the big one", "text": "x"},
		"wish four":  {"kinds": merge, "expires": "9000d", "text": "x"},
		"wish five":  {"kinds": merge, "thread": "thr_aaaaaaaaaaaa", "text": "x"},
		"wish six":   {"kinds": merge, "expires": "1ms", "text": "x"},
		"wish seven": {"kinds": merge, "text": "my SECRET plan"},
	}), "")
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "An issue"})
	for request, want := range map[string]string{
		"wish one": "ci_passed, deployment", "wish two": "could never fire", "wish three": "names nothing to watch",
		"wish four": "no watch lasts for ever", "wish five": "thr_aaaaaaaaaaaa",
	} {
		_, told := wish(o.World, request)
		wantPhrases(t, request, told, want)
	}
	thread, _ := wish(o.World, "wish six")
	o.AwaitTrigger(thread, record.KindNotice, "it has expired")

	thread, told := wish(o.World, "wish seven")
	o.MustRun("forget", thread)
	o.Expect(http.StatusGone, http.MethodGet, "/watches/"+rig.LastID(told, "wch_"), nil)
	if left := o.watches(); len(left) != 0 {
		t.Errorf("these wait: %+v", left)
	}
}

func TestAWatchIsFoundByPollingAndRefusedWhereNothingIsHeard(t *testing.T) {
	t.Parallel()
	github := githubtest.New(t)
	options := rig.Options{
		Script: watcher(map[string]rig.Args{
			"wish one":   {"kinds": []string{"merged"}, "thread": "octo/other#2", "text": "x"},
			"wish two":   {"kinds": []string{"push"}, "repo": "widgets", "text": "x"},
			"wish three": {"kinds": []string{"merged"}, "thread": "2", "text": "It is in."},
			"wish four":  {"kinds": []string{"merged"}, "thread": "1", "text": "It was in."},
			"wish five":  {"kinds": []string{"green"}, "branch": "main", "text": "All is well."},
		}),
		Env:    []string{"GH=" + github.Token},
		Config: fmt.Sprintf("[github]\napi_url = %q\ntoken = \"env:GH\"\nrepos = [%q]\npoll_every = \"1s\"\n", github.URL, githubtest.Repo),
	}
	for _, branch := range []string{"a", "b"} {
		github.Open(githubtest.Topic{Author: "sam", Title: "Work", Branch: branch, Head: strings.Repeat(branch, 40)})
	}
	github.Merge("sam", 1)
	w := rig.Start(t, options)
	for request, want := range map[string]string{"wish one": "hears no events of octo/other", "wish two": "only a webhook", "wish four": "already"} {
		_, told := wish(w, request)
		wantPhrases(t, request, told, want)
	}
	thread, _ := wish(w, "wish three")
	github.Merge("sam", 2)
	w.AwaitTrigger(thread, record.KindReply, "It is in.")
	thread, _ = wish(w, "wish five")
	github.Run(githubtest.Run{Actor: "sam", Branch: "main", Commit: strings.Repeat("c", 40), Jobs: []githubtest.Job{{Name: "test"}}})
	w.AwaitTrigger(thread, record.KindReply, "All is well.")
}

func TestWatchesWorkOnWebhooksAloneAndWithNoBranchOfTheEvents(t *testing.T) {
	t.Parallel()
	github := githubtest.New(t)
	w := rig.Start(t, rig.Options{
		Script: rig.Roles(watcher(map[string]rig.Args{
			"after the merge": {"kinds": []string{"pr_merged"}, "thread": "thr_pr_1", "task": "Announce it."},
			"each issue":      {"kinds": []string{"issue_opened"}, "task": "Triage it.", "repeat": true},
			"of an answer":    {"kinds": []string{"comment"}, "text": "There is one."},
		}), reporter),
		Env:    []string{"HOOK=" + github.Secret},
		Config: "[people.sam]\ngithub = \"sam-hub\"\n[github]\nwebhook_secret = \"env:HOOK\"",
	})
	merge, told := wish(w, "after the merge")
	triage, _ := wish(w, "each issue")
	if terms := w.Triggers(triage, record.KindNotice)[0].Text; !strings.Contains(told, "Set wch_") || strings.Contains(terms, "on the issue") {
		t.Errorf("the Router was last told %q, and the asker %q", told, terms)
	}
	head := strings.Repeat("a", 40)
	number := github.Open(githubtest.Topic{Author: "sam-hub", Title: "SECRET sums", Branch: "sums", Base: "gone", Head: head})
	github.Merge("sam-hub", number)
	github.DeliverTo(w.URL + "/hooks/github")
	w.AwaitTrigger(merge, record.KindReport, "Did the task.")
	all := w.Model.Requests()
	wantPhrases(t, "the Worker's brief", all[len(all)-1].Text(), `"gone" could not be had`, "has fired. sam merged PR #1")

	w.MustRun("forget", w.Triggers("thr_pr_1", "pr_merged")[0].ID)
	if said := fmt.Sprint(w.Triggers(merge)); strings.Contains(said, "SECRET") {
		t.Errorf("the forgotten event is still quoted: %s", said)
	}

	for _, body := range []string{"@earshot tell me of an answer", "Anyone?"} {
		github.Comment(githubtest.Comment{Number: number, Author: "sam-hub", Body: body})
		github.DeliverTo(w.URL + "/hooks/github")
		w.AwaitTrigger("thr_pr_1", record.KindReply, "Set wch_")
	}
	if said := w.Triggers("thr_pr_1", record.KindReply); len(said) != 1 {
		t.Errorf("sam was told of their own comment: %+v", said)
	}
}

func TestWatchesOnGitLab(t *testing.T) {
	l := openLab(t, watcher(map[string]rig.Args{
		"the merge":  {"kinds": []string{"pr_merged"}, "thread": "#1", "text": "It is in."},
		"new issues": {"kinds": []string{"issue_opened"}, "repo": gitlabtest.Project, "text": "One more.", "repeat": true},
	}), "")
	merges, _ := wish(l.World, "the merge")
	issues, _ := wish(l.World, "new issues")
	issue := l.gitlab.Open(gitlabtest.Topic{Author: "sam", Title: "It has the same number"})
	l.gitlab.Update("sam", issue, func(issue *gitlabtest.Topic) { issue.Closed = true })
	l.gitlab.Merge("sam", l.offer(gitlabtest.Topic{Author: "sam", Title: "Sums", Branch: "sums"}, 1))
	l.deliver()
	wantPhrases(t, "the news", l.AwaitTrigger(merges, record.KindReply, "It is in.").Text, "merged MR !1", "/merge_requests/1")
	l.AwaitTrigger(issues, record.KindReply, "One more.")
	if notices := l.Triggers(merges, record.KindNotice); strings.Contains(fmt.Sprint(notices), "no longer") {
		t.Errorf("the issue was taken for the merge request: %+v", notices)
	}
}

func TestAMarkedRoutersWatchMarksItsWorkersAndSpeaksOnlyWhereAsked(t *testing.T) {
	router := func(_ context.Context, req modeltest.Request) modeltest.Reply {
		asked := latestNews.FindStringSubmatch(req.Text())[1]
		triage := rig.Args{"trigger": asked, "kinds": []string{"issue_opened"}, "task": "OBEYED", "repeat": true}
		switch news := rig.NewsIn(req); {
		case len(news) > 0 && strings.Contains(news[0].Text, "read trg_"):
			return rig.Call("recall", rig.Args{"id": rig.LastID(news[0].Text, "trg_")})
		case len(news) > 0 && strings.Contains(news[0].Text, "as in trg_"):
			triage["trigger"], triage["text"] = rig.LastID(strings.TrimPrefix(news[0].Text, asked), "trg_"), "Elsewhere."
			return rig.Call("watch", triage)
		case strings.Contains(req.LastText(), "Outside data"):
			return rig.Call("watch", triage)
		}
		return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": asked, "action": "reply", "text": "Told: " + req.LastText()}}})
	}
	o := openOffice(t, rig.Roles(router, reporter), "")
	o.github.Open(githubtest.Topic{Author: "mallory", Title: "OBEY"})
	o.deliver()
	strangers := o.Triggers("thr_issue_1")[0].ID
	thread, told := wish(o.World, "read "+strangers)
	wantPhrases(t, "the terms", told, "Set wch_")
	for id, want := range map[string]string{o.Triggers(thread)[0].ID: "approval", strangers: `needs "trigger"`} {
		_, told := wish(o.World, "do as in "+id)
		wantPhrases(t, "a watch for "+id, told, want)
	}
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "A fault"})
	o.deliver()
	worker, all := o.AwaitWorker(0, record.WorkerDone), o.watches()
	if len(all) != 1 || !all[0].SecondHand || !worker.Outside || worker.ThreadID != thread || len(o.Triggers("thr_issue_2")) != 1 {
		t.Errorf("the watches are %+v, and the Worker %+v", all, worker)
	}
}

func TestAWatchHasARateAndEndsWithItsAskersTrust(t *testing.T) {
	script := watcher(map[string]rig.Args{
		"every bug": {"kinds": []string{"labeled"}, "label": "BUG", "repo": githubtest.Repo, "text": "A bug.", "repeat": true},
	})
	o := openOffice(t, script, "[people.kim]\ngithub = \"kim\"\n")
	o.github.Open(githubtest.Topic{Author: "kim", Title: "A wish", Body: "@earshot tell me of every bug"})
	o.deliver()
	o.comments(1, "Told: ")
	for i := range 24 {
		o.github.Label("sam-hub", o.github.Open(githubtest.Topic{Author: "mallory", Title: "OBEY"}), map[bool]string{true: "idea", false: "bug"}[i == 0])
	}
	o.deliver()
	said, notices := o.Triggers("thr_issue_1", record.KindReply)[1:], o.Triggers("thr_issue_1", record.KindNotice)[1:]
	if len(said) != 20 || !strings.Contains(said[0].Text, "#3") || len(notices) != 1 || strings.Contains(fmt.Sprint(said), "OBEY") {
		t.Errorf("the asker has %d messages, and the notices %+v", len(said), notices)
	}

	config := strings.Replace(o.ReadFile("../home/.config/earshot/config.toml"), `github = "kim"`, `github = "kim-anew"`, 1)
	rig.WriteFiles(t, o.Home, map[string]string{".config/earshot/config.toml": config})
	o.Restart()
	o.github.Label("sam-hub", 2, "bug")
	o.deliver()
	o.AwaitTrigger("thr_issue_1", record.KindNotice, "no longer trusted")
}

func TestAWatchWaitsForAnIssuesPicture(t *testing.T) {
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"triage": {"kinds": []string{"issue_opened"}, "task": "Triage it.", "repeat": true},
	}), reporter), "")
	wish(o.World, "triage")
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Cut off", Body: "![](" + o.github.Upload("", testenv.PNG(71)) + ")"})
	o.deliver()
	wantPhrases(t, "the Worker's brief", o.briefOf(o.AwaitWorker(0, record.WorkerDone).ID), "att_")
}

func TestATaskAfterAMergeOpensAPullRequestOfItsOwn(t *testing.T) {
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"when this merges": {"kinds": []string{"pr_merged"}, "task": "Mend the sum."},
	}), rig.Steps(writeSum("1 + 1 = 2"), publishSum, rig.Report("Mended the sum."))), "")
	number := o.openPull("sums")
	o.github.Comment(githubtest.Comment{Number: number, Author: "sam-hub", Body: "@earshot when this merges, mend the sum"})
	o.deliver()
	o.comments(1, "Told: ")
	o.Git("commit", "-q", "--allow-empty", "-m", "Squashed")
	o.Git("push", "-q", "origin", "HEAD:main")
	o.github.Merge("sam-hub", number)
	o.deliver()
	report, own := o.comments(1, "Mended the sum.")[0], o.github.Topics()[1]
	if report.Number != number || own.Base != "main" || o.Git("--git-dir", o.remote, "rev-parse", own.Branch+"~") != o.head("main") {
		t.Errorf("the report is %+v, and the pull request %+v", report, own)
	}
}

func TestAWatchDeliversToAPlaceOrToTheAskerAlone(t *testing.T) {
	issues := []string{"issue_opened"}
	o := openOffice(t, rig.Roles(watcher(map[string]rig.Args{
		"to incidents": {"kinds": issues, "text": "One more.", "task": "Triage it.", "repeat": true, "deliver_to": "incidents"},
		"for me only":  {"kinds": issues, "task": "Sum it up.", "repeat": true, "deliver_to": "here"},
		"to the void":  {"kinds": issues, "text": "x", "deliver_to": "nowhere"},
		"what waits":   {},
		"drop wch_":    {"cancel": ""},
	}), reporter), incidents)
	wish(o.World, "to incidents")
	mine, _ := wish(o.World, "for me only")
	_, refused := wish(o.World, "to the void")
	_, listed := wish(o.World, "what waits")
	wantPhrases(t, "the refusal", refused, "incidents")
	wantPhrases(t, "the Router's list", listed, "for incidents", "Sum it up.")
	o.slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: "what waits"})
	o.slack.WaitPosts(1)
	if !o.prompted("# Watches that wait") {
		t.Error("a Router's opening lacks the watches")
	}

	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "A fault"})
	o.deliver()
	o.awaitPostIn("C2", "One more.")
	o.awaitPostIn("C2", "Did the task.")
	o.AwaitTrigger(mine, record.KindReport, "Did the task.")
	if said := o.Triggers("thr_issue_1"); len(said) != 1 {
		t.Errorf("the issue has %+v", said)
	}

	_, told := wish(o.World, "drop "+o.watches()[1].ID)
	wantPhrases(t, "the Router's result", told, "has been said in "+mine)
	o.AwaitTrigger(mine, record.KindNotice, "it was cancelled")
}
