package channels

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// commands plays a Worker that runs each step in turn. A string is a shell command, whose end it waits for.
func commands(steps ...any) modeltest.Script {
	var next atomic.Int32
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if last := req.LastText(); strings.Contains(last, "goes on in the background") || int(next.Load()) == len(steps) {
			return rig.Wait
		}
		switch step := steps[next.Add(1)-1].(type) {
		case string:
			return rig.Call("shell", rig.Args{"command": step})
		case func(modeltest.Request) modeltest.Reply:
			return step(req)
		default:
			return step.(modeltest.Reply)
		}
	}
}

// decisions plays a Router that makes the decision which a message spells out as pairs, and else starts a Worker.
var decisions = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	decision := rig.Args{"action": "start", "task": "Do as asked."}
	for _, pair := range regexp.MustCompile(`(action|worker|from)=(\S+)`).FindAllStringSubmatch(news.Text, -1) {
		decision[pair[1]] = pair[2]
	}
	return decision
})

// elsewhere runs git in another clone of the remote, which the user never pulls from.
func (f *forge) elsewhere(script string) {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", "git clone -q "+f.remote+" .; git config user.name Other; git config user.email other@example.com\n"+script)
	cmd.Dir, cmd.Env = f.t.TempDir(), f.Env
	if output, err := cmd.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func (f *forge) commit(name string) {
	rig.WriteFiles(f.t, f.Workspace, map[string]string{name + ".txt": name + "\n"})
	f.Git("add", name+".txt")
	f.Git("commit", "-qm", name)
}

func TestATaskGoesThroughASecondRoundToItsMerge(t *testing.T) {
	f := newForge(t, rig.Roles(decisions, commands(
		write("sum.txt", "1 + 1 = 2\n"), rig.Call("report", rig.Args{"status": "done", "text": "Mended.", "commit": "Mend the sum"}),
		"git rebase main && echo x >x.txt && git add x.txt && git commit -m 'Add X'", publish, rig.Report("Rebased."),
		"git log -1 --format='starts at %H'", rig.Report("Looked."),
	)), "")
	f.Git("config", "user.name", "The User")
	f.Git("config", "user.email", "user@example.com")
	rig.WriteFiles(t, f.Workspace, map[string]string{"diary.txt": "not for anyone\n"})
	_, chat := f.Send("chat", "mend the sum")
	id := f.AwaitTrigger(chat, record.KindReport, "Mended.").Author
	branch := "earshot/" + id

	f.commit("on-main")
	f.Git("push", "-q", "origin", "main")
	f.Git("switch", "-q", branch)
	f.commit("on-branch")
	f.Git("switch", "-q", "main")
	f.Send("chat", "rebase and add X: action=attach worker="+id)
	report := f.AwaitTrigger(chat, record.KindReport, "Rebased.")
	if !shown(f.Model.Requests(), "Branches have moved: main ") || !strings.Contains(report.Text, "Base: main at "+f.head("main")[:7]) {
		t.Errorf("the Worker was not told that main had moved, or the report is %q", report.Text)
	}
	const format = "--format=%s|%an|%(trailers:key=Earshot-Worker,valueonly,separator=)"
	want := fmt.Sprintf("Mend the sum|The User|%s\non-branch|Test|\nAdd X|The User|%[1]s", id)
	if log := f.onRemote("log", "--reverse", format, "main.."+branch); log != want || f.Git("rev-parse", branch) != f.head(branch) {
		t.Errorf("the pull request has\n%s\nwant\n%s", log, want)
	}

	f.elsewhere("git merge -q --no-ff -m Merge origin/" + branch + "; git push -q")
	if files := f.onRemote("ls-tree", "--name-only", "main"); files != "on-branch.txt\non-main.txt\nsum.txt\nx.txt" {
		t.Errorf("main has %q", files)
	}
	f.github.Merge("sam", 1)
	f.github.Open(githubtest.Topic{Author: "sam", Title: "Next", Body: "@earshot have a look"})
	f.deliver()
	if next := f.awaitPost("Looked."); !shown(f.Model.Requests(), "starts at "+f.head("main")) || f.Git("rev-parse", "main") == f.head("main") {
		t.Errorf("the next task did not start from the merge, or the user's main has moved: %s", next.Body)
	}
}

func TestAThirdWorkerCombinesTheWorkOfTwo(t *testing.T) {
	var second atomic.Value
	syncSecond := func(modeltest.Request) modeltest.Reply { return rig.Call("sync", rig.Args{"from": second.Load()}) }
	merge := func(modeltest.Request) modeltest.Reply {
		return rig.Call("shell", rig.Args{"command": fmt.Sprintf("git merge earshot/%s; echo '1 + 1 == 2' >sum.txt; git add sum.txt", second.Load())})
	}
	f := newForge(t, rig.Roles(decisions, commands(
		write("sum.txt", "1 + 1 = 2\n"), rig.Report("First."), write("sum.txt", "1 + 1 == 3\n"), rig.Report("Second."),
		syncSecond, merge, rig.Report("Combined."),
	)), "")
	_, chat := f.Send("chat", "mend the sum")
	first := f.AwaitTrigger(chat, record.KindReport, "First.").Author
	f.Send("chat", "use two signs")
	second.Store(f.AwaitTrigger(chat, record.KindReport, "Second.").Author)
	f.Send("chat", "combine them: from="+first)
	third := f.AwaitTrigger(chat, record.KindReport, "Combined.").Author
	f.MustRun("diff", third)
	f.MustRun("apply", third, "--commit")
	if unmerged := f.Git("branch", "--no-merged"); !shown(f.Model.Requests(), "CONFLICT") || f.ReadFile("sum.txt") != "1 + 1 == 2\n" || unmerged != "" {
		t.Errorf("the file has %q, and main lacks %q", f.ReadFile("sum.txt"), unmerged)
	}
}

func TestAPullRequestIsReviewedFromAnywhere(t *testing.T) {
	const review = "git diff --stat release...HEAD"
	f := newForge(t, rig.Roles(decisions, commands(review, rig.Report("Reviewed sam."), review, rig.Report("Reviewed mallory."))), "")
	f.elsewhere("git switch -qc release; git commit -q --allow-empty -m release; git push -q origin release")
	for i, author := range []string{"sam", "mallory"} {
		f.elsewhere(fmt.Sprintf("git switch -q release; touch by-%s; git add .; git commit -qm work; git push -q origin HEAD:%[1]s HEAD:refs/pull/%d/head", author, i+1))
		number := f.github.Open(githubtest.Topic{Author: author, Title: "Work", Branch: author, Base: "release", Head: f.head(author)})
		_, chat := f.Send("chat", fmt.Sprintf("review it: from=#%d", number))
		report := f.AwaitTrigger(chat, record.KindReport, "Reviewed "+author)
		worker := rig.Get[record.Worker](f.API, "/workers/"+report.Author)
		if !shown(f.Model.Requests(), "by-"+author) || worker.Outside != (author == "mallory") || !strings.Contains(report.Text, "No files were changed") {
			t.Errorf("the review of %s's is by %+v, and says %q", author, worker, report.Text)
		}
	}
}

func TestAWorkerIsToldWhenItsPullRequestConflicts(t *testing.T) {
	f := newForge(t, rig.Roles(decisions, commands(
		write("sum.txt", "1 + 1 = 2\n"), publish, rig.Report("Opened it."), "git rebase -X theirs main", publish, rig.Report("Rebased it."),
	)), "")
	_, chat := f.Send("chat", "mend the sum and open a pull request")
	branch := "earshot/" + f.AwaitTrigger(chat, record.KindReport, "Opened it.").Author
	f.elsewhere("echo '1 + 1 = 4' >sum.txt; git commit -qam four; git push -q")
	f.github.Push("sam", "main", f.head("main"))
	f.deliver()
	f.awaitPost("Rebased it.")
	if f.onRemote("rev-parse", branch+"~") != f.head("main") || !shown(f.Model.Requests(), "conflicts with origin/main in sum.txt") {
		t.Errorf("the branch is %s", f.onRemote("log", "--oneline", branch))
	}
}

func TestAWorkerIsToldWhatAPushLeavesOut(t *testing.T) {
	f := newForge(t, rig.Roles(decisions, commands(write("sum.txt", "1 + 1 = 2\n"), publish, rig.Report("Opened it."))), "")
	f.commit("unpushed")
	_, chat := f.Send("chat", "mend the sum and open a pull request")
	branch := "earshot/" + f.AwaitTrigger(chat, record.KindReport, "Opened it.").Author
	if files := f.onRemote("diff", "--name-only", "main", branch); files != "sum.txt" || !shown(f.Model.Requests(), "which change: unpushed.txt") {
		t.Errorf("the pull request changes %q, or the Worker was not told", files)
	}
}
