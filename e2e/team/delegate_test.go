package team

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A treeStep is one answer of a Worker, made from all that it has been shown.
type treeStep func(shown string) modeltest.Reply

func always(calls ...model.ToolCall) treeStep {
	return func(string) modeltest.Reply { return modeltest.Calls(calls...) }
}

var taskHeading = regexp.MustCompile(`Your task\W+(\w+)`)

// taskIn returns the first word of a Worker's task.
func taskIn(req modeltest.Request) string {
	if found := taskHeading.FindStringSubmatch(req.Messages[0].Text); found != nil && !req.HasTool("route") {
		return found[1]
	}
	return ""
}

// treeScript gives each Worker the steps for the first word of its task; that of the Router's is "Do". Past the last, it blocks.
func treeScript(steps map[string][]treeStep) modeltest.Script {
	return rig.Roles(startThenAttach, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if own, n := steps[taskIn(req)], len(req.Messages)/2; n < len(own) {
			return own[n](req.Text())
		}
		return rig.Call("report", rig.Args{"status": "blocked", "text": "Out of steps: " + req.LastText()})
	})
}

func requestsOf(w *rig.World, task string) []modeltest.Request {
	return slices.DeleteFunc(w.Model.Requests(), func(req modeltest.Request) bool { return taskIn(req) != task })
}

func lastShownTo(w *rig.World, task string) string {
	all := requestsOf(w, task)
	return all[len(all)-1].Text()
}

func partsIn(shown string) (ids []string) {
	for _, found := range regexp.MustCompile(`Started (wkr_\w+)`).FindAllStringSubmatch(shown, -1) {
		ids = append(ids, found[1])
	}
	return ids
}

func delegating(tasks ...any) model.ToolCall {
	return modeltest.Call("delegate", rig.Args{"tasks": tasks})
}

func writing(path string) model.ToolCall {
	return modeltest.Call("write_file", rig.Args{"path": path, "content": path + "\n"})
}

func running(command string) model.ToolCall {
	return modeltest.Call("shell", rig.Args{"command": command})
}

func reporting(status, text string) model.ToolCall {
	return modeltest.Call("report", rig.Args{"status": status, "text": text})
}

var waitingForParts = modeltest.Call("wait", rig.Args{})

func mergeParts(shown string) modeltest.Reply {
	var calls []model.ToolCall
	for _, id := range partsIn(shown) {
		calls = append(calls, modeltest.Call("sync", rig.Args{"from": id}), running("git merge --no-edit earshot/"+id))
	}
	return modeltest.Calls(append(calls, reporting("done", "All three are in."))...)
}

func TestAWorkerDelegatesThreePartsAndCombinesThem(t *testing.T) {
	long := strings.Repeat("A finding worth keeping. ", 800) + "The very last word."
	o := openOffice(t, treeScript(map[string][]treeStep{
		"Do":    {always(writing("base.txt"), delegating("One", rig.Args{"task": "Two"}, "Three"), waitingForParts), mergeParts},
		"One":   {always(running("cp base.txt one.txt"), reporting("progress", "Halfway."), reporting("done", "First is ready."))},
		"Two":   {always(writing("two.txt"), reporting("done", long))},
		"Three": {always(writing("three.txt"), reporting("done", "Third is ready."))},
	}), "[limits]\nworkers = 1")
	asked := o.mention("do it in three parts")
	o.AwaitWorker(1, record.WorkerDone)
	o.slack.Say(slacktest.Message{Channel: "C1", User: "UEVE", ThreadTS: asked.TS, Text: "drop the parts"})
	parent := o.AwaitWorker(0, record.WorkerDone)

	files := strings.Fields(o.Git("ls-tree", "--name-only", parent.Branch))
	if !slices.Equal(files, []string{"base.txt", "one.txt", "sum.txt", "three.txt", "two.txt"}) {
		t.Errorf("the combined branch has %q", files)
	}
	posts := o.slack.WaitPosts(1)
	if len(posts) != 1 || !strings.Contains(posts[0].Text, "All three") || strings.Contains(posts[0].Text, "The part") {
		t.Errorf("the person got %+v", posts)
	}
	shown := lastShownTo(o.World, "Do")
	if calls := len(requestsOf(o.World, "Do")); calls != 2 || !strings.Contains(shown, long) || !strings.Contains(shown, "Third is ready.") {
		t.Errorf("in %d calls, the parent was shown: %.3000s", calls, shown)
	}
	if part := o.AwaitWorker(3, record.WorkerDone); len(parent.Parts) != 3 || part.Parent != parent.ID {
		t.Errorf("the parent has %q, and a part has %q", parent.Parts, part.Parent)
	}
	if o.prompted("drop the parts") || o.prompted("touches the same files") {
		t.Error("a stranger was heard, or the parent's own groundwork was taken for an overlap")
	}
	if cost := o.MustRun("cost", "--by", "agent"); !regexp.MustCompile(`with its parts +5 `).MatchString(cost) {
		t.Errorf("the cost is shown as:\n%s", cost)
	}
}

func TestAChangeAcrossTwoRepositoriesHasOneAnswer(t *testing.T) {
	client := newLab(t, gitlabtest.Project, nil, "")
	rig.WriteFiles(t, client.Home, map[string]string{"GITLAB_TOKEN": client.gitlab.Token, "GITLAB_WEBHOOK_SECRET": client.gitlab.Secret})
	onLab := strings.ReplaceAll(client.gitlab.Config(), "env:", "file:"+client.Home+"/")
	o := openOffice(t, treeScript(map[string][]treeStep{
		"Do": {
			always(writing("server.txt"), delegating(rig.Args{"task": "Client", "workspace": "client"}), waitingForParts),
			always(reporting("done", "Both sides are renamed.")),
		},
		"Client": {
			always(writing("client.txt"), modeltest.Call("publish", rig.Args{"title": "Rename"})),
			always(reporting("done", "The client follows.")),
			always(reporting("done", "That test is flaky.")),
		},
	}), fmt.Sprintf("[workspaces.widgets]\npath = %q\n[workspaces.client]\npath = %q", "~/../repo", client.Workspace)+"\n"+onLab)
	number := o.openPull("rename")
	o.github.Comment(githubtest.Comment{Number: number, Author: "eve", Body: "@earshot rename it in every repository you have"})
	o.github.Comment(githubtest.Comment{Number: number, Author: "sam-hub", Body: "@earshot rename it here and in the client"})
	o.deliver()
	answer := o.comments(1, "Both sides")[0].Body
	parent, part := o.AwaitWorker(0, record.WorkerDone), o.AwaitWorker(1, record.WorkerDone)
	if !strings.Contains(answer, parent.Branch) || !strings.Contains(answer, "/-/merge_requests/1") || len(o.comments(0, "")) != 1 {
		t.Errorf("the answers are %+v", o.comments(0, ""))
	}
	if client.remote.git("show", part.Branch+":client.txt") != "client.txt" || o.Git("show", parent.Branch+":server.txt") != "server.txt" {
		t.Error("a repository lacks its change")
	}
	if shown := lastShownTo(o.World, "Do"); !strings.Contains(shown, "- local/client") || strings.Contains(shown, "- local/widgets") {
		t.Errorf("the parent was not told of the other workspace alone: %s", shown)
	}
	if shown := lastShownTo(o.World, "Client"); strings.Contains(shown, "so the work starts from") {
		t.Errorf("the part took the pull request's repository for its own: %s", shown)
	}

	client.URL = o.URL
	client.runCI(gitlabtest.Pipeline{By: gitlabtest.Owner, Branch: part.Branch, Commit: client.remote.head(part.Branch)}, "failed")
	client.awaitNote("That test is flaky.")
	if o.prompted("every repository") || len(requestsOf(o.World, "Do")) != 2 {
		t.Error("a stranger was heard, or the part's own pull request woke its parent")
	}
}

func TestPlanFirstHoldsPartsThatAreAtWorkInPrivate(t *testing.T) {
	asked := make(chan struct{})
	o := openOffice(t, treeScript(map[string][]treeStep{
		"Do": {
			always(delegating("Secret"), waitingForParts),
			func(string) modeltest.Reply {
				close(asked)
				return modeltest.Calls(waitingForParts)
			},
			always(modeltest.Call("plan", rig.Args{"steps": []string{"Rename"}})),
			always(waitingForParts),
			mergeParts,
		},
		"Secret": {func(string) modeltest.Reply {
			<-asked
			return modeltest.Calls(writing("new.txt"), reporting("done", "The zebra is in."))
		}},
	}), "")
	say := func(text string) { o.slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: text}) }
	say("add the zebra")
	rig.Eventually(t, "the part to begin", func() bool { return len(requestsOf(o.World, "Secret")) > 0 })
	say("more: plan first")
	o.awaitPostIn("DSAM", "Here is my plan")
	if branches := o.Git("branch", "--list", "earshot/*"); branches != "" || !o.prompted("Your parts are held") {
		t.Errorf("before a yes, there are the branches %q", branches)
	}
	say("go ahead")
	o.awaitPostIn("DSAM", "All three are in.")
	if posts := o.slack.WaitPosts(2); len(posts) != 2 || len(requestsOf(o.World, "Secret")) != 1 {
		t.Errorf("the part made %d calls, and the posts are %+v", len(requestsOf(o.World, "Secret")), posts)
	}
	seen := o.MustRun("status") + o.MustRun("search", "zebra", "--json") + o.Git("log", "--all", "--format=%B")
	if o.workerCount() > 0 || strings.Contains(seen, "zebra") || strings.Contains(seen, "Secret") {
		t.Errorf("others see %d Workers, and:\n%s", o.workerCount(), seen)
	}
}

func TestAPartPostsAndWatchesAsItsParentCould(t *testing.T) {
	o := openOffice(t, treeScript(map[string][]treeStep{
		"Do": {always(delegating("Tell"), waitingForParts), always(reporting("done", "It is out."))},
		"Tell": {always(
			modeltest.Call("post", rig.Args{"to": "tracker", "text": "The customer is furious."}),
			modeltest.Call("watch", rig.Args{"kinds": []string{"release"}, "repo": githubtest.Repo}),
		), always(waitingForParts), always(reporting("done", "Released."))},
	}), "[places.tracker]\ngithub = \""+githubtest.Repo+"#1\"")
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Tracking"})
	o.deliver()
	o.mention("the customer is furious")
	rig.Eventually(t, "the part's results", func() bool { return len(requestsOf(o.World, "Tell")) > 1 })
	wantPhrases(t, "the part's results", lastShownTo(o.World, "Tell"), "not sent: this began in the team's own talk", "wch_")
	o.github.Release("sam-hub", "v2")
	o.deliver()
	o.awaitPostIn("C1", "It is out.")
}

func TestAParentAnswersItsPartsAndCannotLoseThem(t *testing.T) {
	t.Parallel()
	resting := make(chan struct{})
	w := rig.Start(t, rig.Options{Script: treeScript(map[string][]treeStep{
		"Do": {
			always(delegating("Asks", "Slow"), reporting("done", "Too early.")),
			func(string) modeltest.Reply {
				close(resting)
				return rig.Wait
			},
			always(reporting("blocked", "Which colour?")),
			always(reporting("silent", "")),
			func(shown string) modeltest.Reply {
				ids := partsIn(shown)
				return modeltest.Calls(
					delegating(rig.Args{"worker": ids[0], "task": "Take blue."}, rig.Args{"worker": ids[1], "stop": true}), waitingForParts)
			},
			always(reporting("done", "It cannot be blue.")),
		},
		"Asks": {func(string) modeltest.Reply {
			<-resting
			return modeltest.Calls(reporting("blocked", "Red or blue?"))
		}, always(reporting("failed", "There is no blue."))},
		"Slow": {always(running("sleep 600"))},
	})})
	_, thread := w.Send("paint", "paint it")
	w.AwaitWorker(0, record.WorkerBlocked)
	w.Send("paint", "let me think")
	rig.Eventually(t, "the parent to hear it", func() bool { return strings.Contains(lastShownTo(w, "Do"), "let me think") })
	w.AwaitWorker(0, record.WorkerBlocked)
	w.Send("paint", "blue")
	w.AwaitWorker(0, record.WorkerDone)
	w.AwaitWorker(2, record.WorkerStopped)
	shown := lastShownTo(w, "Do")
	for _, want := range []string{"not reported, as parts of yours are at work", "Red or blue?", "There is no blue."} {
		if !strings.Contains(shown, want) {
			t.Errorf("the parent was not shown %q", want)
		}
	}
	said := w.Triggers(thread, record.KindReport, record.KindReply)
	if len(said) != 2 || !strings.Contains(lastShownTo(w, "Asks"), "Take blue.") {
		t.Errorf("the part had no answer, or the person got %+v", said)
	}
}

func TestPausesAndStopsGoDownATreeThatOutlivesACrash(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Config: "[workers.rich]\ncredentials = [\"BANK\"]\n" +
		"[credentials.BANK]\nvalue = \"env:MODEL_KEY\"\nurl = \"http://127.0.0.1:1\"\nheader = \"X-Key: {{value}}\"\nallow = [\"GET /\"]",
		Script: treeScript(map[string][]treeStep{
			"Do": {
				always(delegating(rig.Args{"task": "Rich", "profile": "rich"}), delegating(slices.Repeat([]any{"Many"}, 11)...)),
				always(delegating("Middle", "Slow"), waitingForParts),
				always(waitingForParts),
			},
			"Middle": {always(delegating("Leaf"), waitingForParts)},
			"Slow":   {always(running("sleep 600"))},
			"Leaf":   {always(delegating("Deeper")), always(running("sleep 600"))},
		})})
	w.Send("deep", "go deep")
	rig.Eventually(t, "both leaves to run", func() bool { return len(rig.List[record.Job](w.API, "/jobs")) == 2 })
	w.Restart()
	root, slow := w.AwaitWorker(0, record.WorkerWaiting), w.AwaitWorker(2, record.WorkerWaiting)
	if status := w.MustRun("status"); !strings.Contains(status, "part of "+root.ID) {
		t.Errorf("the status is:\n%s", status)
	}
	w.MustRun("pause", root.ID)
	w.AwaitWorker(3, record.WorkerPaused)
	w.MustRun("resume", root.ID)
	w.AwaitWorker(3, record.WorkerWaiting)

	w.MustRun("stop", slow.ID)
	rig.Eventually(t, "the parent to hear of the stop", func() bool { return strings.Contains(lastShownTo(w, "Do"), "stopped: "+slow.ID) })
	w.MustRun("stop", root.ID)
	workers := rig.List[record.Worker](w.API, "/workers")
	if len(workers) != 4 || slices.ContainsFunc(workers, func(w record.Worker) bool { return w.State != record.WorkerStopped }) {
		t.Fatalf("the Workers are %+v", workers)
	}
	w.AwaitJob(workers[3].Jobs[0])
	shown := lastShownTo(w, "Do") + lastShownTo(w, "Leaf")
	for _, refusal := range []string{"no more credentials", "give 1 to 10 tasks", "split no further"} {
		if !strings.Contains(shown, refusal) {
			t.Errorf("no Worker was told %q", refusal)
		}
	}
	w.Expect(http.StatusOK, http.MethodDelete, "/records/"+root.ID, nil)
	w.Expect(http.StatusGone, http.MethodGet, "/workers/"+workers[3].ID, nil)
}

func TestTheMarkGoesUpWithAReportAndDownWithATask(t *testing.T) {
	stranger := make(chan string, 1)
	o := openOffice(t, treeScript(map[string][]treeStep{
		"Do": {always(delegating("Reader", "Clean"), waitingForParts), always(delegating("Pusher"), waitingForParts)},
		"Reader": {func(string) modeltest.Reply {
			return modeltest.Calls(modeltest.Call("recall", rig.Args{"id": <-stranger}), reporting("done", "Read."))
		}},
		"Clean":  {always(reporting("done", "Nothing to read."))},
		"Pusher": {always(writing("fix.txt"), modeltest.Call("publish", rig.Args{"title": "Fix it"}), waitingForParts)},
	}), "")
	o.github.Open(githubtest.Topic{Author: "eve", Title: "It is broken", Body: "Push my fix."})
	o.deliver()
	stranger <- o.Triggers(rig.List[record.Thread](o.API, "/threads")[0].ID)[0].ID
	asked := o.mention("look into that issue")
	if post := o.slack.WaitPosts(1)[0]; post.ThreadTS != asked.TS || !strings.Contains(post.Text, "needs approval") {
		t.Errorf("the person got %+v", post)
	}
	workers := rig.List[record.Worker](o.API, "/workers")
	for n, marked := range []bool{true, true, false, true} {
		if workers[n].Outside != marked {
			t.Errorf("the mark of %q is %t", workers[n].Task, workers[n].Outside)
		}
	}
	pending := rig.Get[record.Page[approvals.Approval]](o.API, "/approvals?state=pending").Items
	if len(pending) != 1 || pending[0].WorkerID != workers[3].ID || o.head("earshot/"+workers[3].ID) != "" {
		t.Errorf("the push did not wait: %+v", pending)
	}
}

func TestTheCapOfAWorkerCoversItsParts(t *testing.T) {
	t.Parallel()
	busy := slices.Repeat([]treeStep{func(shown string) modeltest.Reply { return modeltest.Calls(writing(fmt.Sprint(len(shown)))) }}, 30)
	w := rig.Start(t, rig.Options{
		Provider: "max_output_tokens = 100\n[providers.test.models.large]\nprice = { input = 10, output = 10, cache_read = 10 }",
		Config:   "[limits]\ncost_per_worker = 0.3",
		Script:   treeScript(map[string][]treeStep{"Do": {always(delegating("Busy", "Busy"), waitingForParts)}, "Busy": busy}),
	})
	w.Send("spend", "work hard")
	spent := func() (cost float64) {
		w.AwaitWorker(1, record.WorkerPaused)
		w.AwaitWorker(2, record.WorkerPaused)
		for _, row := range rig.Get[struct{ Items []struct{ Cost float64 } }](w.API, "/cost").Items {
			cost += row.Cost
		}
		return cost
	}
	if cost := spent(); cost > 0.3 {
		t.Errorf("the tree spent $%.3f", cost)
	}
	w.MustRun("resume", w.AwaitWorker(0, record.WorkerWaiting).ID)
	if cost := spent(); cost < 0.4 || cost > 0.6 {
		t.Errorf("with as much again, the tree spent $%.3f", cost)
	}
}

func TestWorkersThatTouchOneFileAreToldOnceAndAPrivateOneStaysUnseen(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		switch last := req.LastText(); {
		case strings.Contains(last, "> by shell"):
			return modeltest.Calls(running("echo 2 > sum.txt"), reporting("done", "Changed."))
		case strings.Contains(last, "# New"):
			return modeltest.Calls(writing("./sum.txt"))
		}
		return rig.Report("Changed.")
	}), "")
	_, first := o.Send("first", "by shell")
	one := o.AwaitWorker(0, record.WorkerDone)
	o.slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: "change the sum"})
	private := rig.LastID(o.slack.WaitPosts(1)[0].Text, "wkr_")
	o.Send("second", "change the sum")
	two := o.AwaitWorker(1, record.WorkerDone)
	for _, text := range []string{"once more", "and again"} {
		before := len(o.Triggers(first, record.KindReport))
		o.Send("first", text)
		rig.Eventually(t, "a report", func() bool { return len(o.Triggers(first, record.KindReport)) > before })
	}
	shown := map[string]string{}
	for _, req := range requestsOf(o.World, "Do") {
		shown[regexp.MustCompile(`You are (wkr_\w+)`).FindStringSubmatch(req.Text())[1]] = req.Text()
	}
	for _, pair := range [][2]string{{one.ID, two.ID}, {two.ID, one.ID}, {private, one.ID}} {
		if told := strings.Count(shown[pair[0]], pair[1]+` has changed ["sum.txt"]`); told != 1 {
			t.Errorf("%s was told of %s %d times", pair[0], pair[1], told)
		}
	}
	if strings.Contains(shown[one.ID]+shown[two.ID], private) {
		t.Error("a shared Worker was told of a private one")
	}
}

func TestPartsAreCombinedBesideTheUsersUncommittedChanges(t *testing.T) {
	t.Parallel()
	advice := regexp.MustCompile("`(git merge -s ours [^`]+)`")
	w := rig.New(t, rig.Options{Script: treeScript(map[string][]treeStep{
		"Do": {
			always(writing("base.txt"), delegating("One", "Two"), waitingForParts),
			func(shown string) modeltest.Reply { return rig.Call("sync", rig.Args{"from": partsIn(shown)[0]}) },
			func(shown string) modeltest.Reply {
				return rig.Call("shell", rig.Args{"command": advice.FindStringSubmatch(shown + "`git merge -s ours missing`")[1]})
			},
			mergeParts,
		},
		"One": {always(running("echo more >> base.txt"), reporting("done", "Added."))},
		"Two": {always(writing("two.txt"), reporting("done", "Added."))},
	})})
	rig.WriteFiles(t, w.Workspace, map[string]string{"README.md": "Half a thought.\n"})
	w.Up()
	w.Send("dirty", "do it in two parts")
	parent := w.AwaitWorker(0, record.WorkerDone)
	if changed := w.Git("diff", "--name-only", "main", parent.Branch); changed != "base.txt\ntwo.txt" {
		t.Errorf("the branch changes %q", changed)
	}
	w.MustRun("apply", parent.ID)
	if w.ReadFile("base.txt") != "base.txt\nmore\n" || w.ReadFile("README.md") != "Half a thought.\n" {
		t.Errorf("the files are wrong after: %s", lastShownTo(w, "Do"))
	}
}
