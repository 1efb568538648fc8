package guidance

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func workerRequests(w *rig.World) []modeltest.Request {
	return slices.DeleteFunc(w.Model.Requests(), func(r modeltest.Request) bool { return r.HasTool("route") })
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, phrase := range wanted {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func read(path string) modeltest.Reply { return rig.Call("read_file", rig.Args{"path": path}) }

func TestNestedGuidesComeOnceInEachConversation(t *testing.T) {
	t.Parallel()
	steps := []modeltest.Reply{
		rig.Call("write_file", rig.Args{"path": "web/ui/new.txt", "content": "new\n"}), read("web/ui/new.txt"),
	}
	for i := range 12 {
		steps = append(steps, rig.Call("read_file", rig.Args{"path": "web/long.txt", "offset": 1 + 100*i}))
	}
	w := rig.Start(t, rig.Options{
		Worker: "context_tokens = 12000", Script: rig.Roles(rig.StartAll, rig.Steps(append(steps, rig.Report("Done."))...)),
		Files: map[string]string{
			"AGENTS.md": "ROOT RULE", "web/AGENTS.md": "WEB RULE", "web/CLAUDE.md": "@AGENTS.md\n", "web/ui/CLAUDE.md": "UI RULE @../../AGENTS.md",
			"web/long.txt": strings.Repeat("{1, 2, 3, 4, 5, 6, 7, 8, 9};\n", 2000),
		},
	})
	w.Send("chat", "work")
	w.AwaitWorker(0, record.WorkerDone)

	requests, spills := workerRequests(w), 0
	has(t, requests[0].System, "ROOT RULE", "web/, web/ui/")
	if requests[0].HasTool("skill") || strings.Contains(requests[0].System, "## Skills") {
		t.Error("skills are offered where there are none")
	}
	if first := requests[1].Last().Results[0].Text; strings.Index(first, "WEB RULE") > strings.Index(first, "UI RULE") {
		t.Errorf("the outer guide should come first:\n%s", first)
	}
	for i, req := range requests[1:] {
		results := ""
		for _, message := range req.Messages {
			for _, result := range message.Results {
				results += result.Text
			}
		}
		if len(req.Messages) == 1 {
			spills++
		} else if strings.Count(results, "WEB RULE") != 1 || strings.Contains(results, "ROOT RULE") {
			t.Errorf("request %d has the nested guide %d times, or the root one again", i+1, strings.Count(results, "WEB RULE"))
		}
		if req.System != requests[0].System {
			t.Errorf("the system prompt changed in request %d", i+1)
		}
	}
	if spills == 0 {
		t.Error("the Worker never spilled")
	}
}

func skill(front, body string) string { return "---\n" + front + "\n---\n" + body + "\n" }

func TestAHomeSkillIsListedLoadedAndRun(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("skill", rig.Args{"name": "greet"}), read("~/.claude/skills/hello/more.md"),
		rig.Call("shell", rig.Args{"command": "~/.claude/skills/hello/run.sh; ls -A ~/.claude/skills/hello ~/.claude | xargs"}),
		rig.Report("Done."),
	))})
	rig.WriteFiles(t, w.Home, map[string]string{
		"dotfiles/hello/SKILL.md": skill("name: greet\ndescription: Use when: someone comes", "THE BODY"), "dotfiles/hello/more.md": "MORE",
		"dotfiles/hello/run.sh": "#!/bin/sh\necho ran $((6*7))\n", "dotfiles/hello/.env": "A=b\n",
		".claude/settings.json": "{}", ".claude/skills/x": "",
	})
	folder := filepath.Join(w.Home, "dotfiles", "hello")
	if os.Chmod(folder+"/run.sh", 0o755) != nil || os.Symlink(folder, w.Home+"/.claude/skills/hello") != nil {
		t.Fatal("the skill could not be linked")
	}
	w.Up()
	w.Send("chat", "work")
	w.AwaitWorker(0, record.WorkerDone)

	requests := workerRequests(w)
	if has(t, requests[0].System, "greet: Use when: someone comes"); strings.Contains(requests[0].Text(), "THE BODY") {
		t.Error("the skill was loaded unasked")
	}
	has(t, requests[1].Last().Results[0].Text, "THE BODY", "~/.claude/skills/hello/", ".env (it holds secrets)")
	has(t, requests[2].Last().Results[0].Text, "MORE")
	output := requests[3].Last().Results[0].Text
	if has(t, output, "ran 42"); strings.Contains(output, "settings.json") || strings.Contains(output, " .env") {
		t.Errorf("more of the home folder is open: %s", output)
	}
}

func TestCommandsReachAWorkerWhole(t *testing.T) {
	t.Parallel()
	var long strings.Builder
	for i := range 600 {
		fmt.Fprintf(&long, "Step %d is to look closely once more.\n", i)
	}
	router := rig.Router(func(modeltest.Request, rig.News) rig.Args {
		return rig.Args{"action": "reply", "text": "A mere message."}
	})
	done := func(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Carried out.") }
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, done), Files: map[string]string{
		".gitignore":                     "local.md\n",
		".claude/commands/git/review.md": skill("description: Review a change\nargument-hint: [n] [depth]", "Review $1 at $2.\n"+long.String()),
		".claude/commands/status.md":     "Never listed",
	}})
	rig.WriteFiles(t, w.Workspace, map[string]string{".claude/commands/local.md": "# Tidy up\nState: !`touch ran`\nTidy $ARGUMENTS now."})
	latest := func() string { requests := workerRequests(w); return requests[len(requests)-1].Text() }

	has(t, w.MustRun("send", "--wait", "--thread", "topic", `/review 12 "full depth"`), "Carried out.")
	has(t, latest(), "Review 12 at full depth.\n"+long.String())
	has(t, w.MustRun("send", "--wait", "--thread", "topic", "/local the docs"), "Carried out.")
	has(t, latest(), "> Tidy the docs now.", "Nothing has run")
	if workers := rig.List[record.Worker](w.API, "/workers"); len(workers) != 1 || len(w.Model.Requests()) != len(workerRequests(w)) {
		t.Errorf("one Worker and no Router should have done both, but there are %d Workers", len(workers))
	}
	if _, err := os.Stat(filepath.Join(w.Workspace, "ran")); err == nil {
		t.Error("a shell line ran in the user's folder")
	}
	has(t, w.MustRun("send", "--wait", "/healthz is down"), "A mere message.")
	w.Expect(http.StatusUnprocessableEntity, "POST", "/triggers", rig.Args{"thread": "chat", "text": "/local " + strings.Repeat("x ", 9000)})

	chat := w.Command("chat", "--thread", "other")
	chat.Stdin = strings.NewReader("/help\n/revew 3\n/local the tests\n")
	output, err := chat.CombinedOutput()
	if err != nil || strings.Contains(string(output), "Never listed") {
		t.Errorf("the chat ended with %v:\n%s", err, output)
	}
	has(t, string(output), "/git:review [n] [depth] Review a change", "Tidy up", "/revew: that is not a command", "Carried out.")
	has(t, latest(), "Tidy the tests now.")

	chat = w.Command("chat", "--thread", "paths")
	chat.Stdin = strings.NewReader("/tmp is full\n/src/main.go fails\n")
	if output, _ := chat.CombinedOutput(); strings.Count(string(output), "A mere message.") != 2 {
		t.Errorf("lines that start with a path should be messages:\n%s", output)
	}
}
