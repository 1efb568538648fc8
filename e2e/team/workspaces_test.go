package team

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/record"
)

// besides makes a repository beside the workspace, with a file that has its name.
func besides(w *rig.World, name string) string {
	dir := filepath.Join(filepath.Dir(w.Workspace), name)
	rig.WriteFiles(w.TB, dir, map[string]string{"name": "this is " + name})
	w.Git("-C", dir, "init", "-q", "-b", "main")
	w.Git("-C", dir, "add", ".")
	w.Git("-C", dir, "commit", "-q", "-m", "Begin")
	return dir
}

func wantWorkspaces(w *rig.World, want string) {
	w.TB.Helper()
	var list struct{ Items []struct{ Name string } }
	err := json.Unmarshal([]byte(w.MustRun("workspaces", "--json")), &list)
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	if got := strings.Join(names, " "); got != want || err != nil {
		w.TB.Fatalf("the workspaces are %q, want %q: %v", got, want, err)
	}
}

func wantJobIn(w *rig.World, workspace string) {
	w.TB.Helper()
	w.AwaitOutput(w.StartJob("cat name", "workspace", workspace), "this is "+workspace)
}

func TestAddingAWorkspaceKeepsTheOneInUse(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{})
	if err := os.Remove(w.ConfigFile); err != nil {
		t.Fatal(err)
	}
	w.Serve("up")
	besides(w, "app")
	mustSay(w, 0, "workspaces add ../app", "stays the default", "Applied: workspace, workspaces.app.")
	wantJobIn(w, "app")

	rewrite(w, "[workspace]", "# My own.\n[workspace]")
	w.Git("config", "--global", "url."+besides(w, "site")+".insteadOf", "https://github.com/acme/site.git")
	w.Env = append(w.Env, "GIT_ALLOW_PROTOCOL=file")
	mustSay(w, 0, "workspaces add acme/site", "earshot-workspaces/site")
	wantJobIn(w, "site")
	before, _ := os.ReadFile(w.ConfigFile)
	mustSay(w, 0, "workspaces add ../app/ --name again", "already")
	mustSay(w, 0, "workspaces add .", "the workspace default already")
	for command, cause := range map[string]string{
		"../nowhere": "no folder", "README.md": "no folder", "~": "home folder", ".git": "git's own", "../site --name app": "--name",
		"file:///nowhere/x --name a/b": "another name", "https://me:pw@127.0.0.1:1/a.git": "no login", "file:///nowhere/x": "could not be cloned",
	} {
		mustSay(w, 1, "workspaces add "+command, cause)
	}
	if after, _ := os.ReadFile(w.ConfigFile); string(after) != string(before) || !strings.Contains(string(after), "# My own.\n[workspace]") {
		t.Errorf("the file is now:\n%s", after)
	}
	wantWorkspaces(w, "default app site")
	w.Process.Kill()
	wantWorkspaces(w, "default app site")
}

func TestARunnerApartIsReloaded(t *testing.T) {
	t.Parallel()
	hub, laptop := rig.New(t, rig.Options{}), rig.New(t, rig.Options{})
	hub.Serve("hub", "--plain-http")
	laptop.Join(hub, "laptop")
	laptop.Env = append(laptop.Env, "EARSHOT_URL="+hub.URL, "EARSHOT_TOKEN="+tokenOf(hub, "sam").Token)
	mustSay(laptop, 0, "workspaces add "+besides(laptop, "app"), "The runner has read", "workspaces.app")
	wantJobIn(hub, "app")
	wantWorkspaces(hub, "default app")

	rewrite(laptop, "", "[people.sam]\n[jobs.test]\ncommand = \"true\"\n")
	mustSay(laptop, 0, "reload", "until a restart: jobs.test.", "Not read by the runner: people.sam.", "only the owner")
	rewrite(hub, "", "[people.ann]\n[workspaces.far]\npath = \"/nowhere\"\n")
	if said := hub.MustRun("reload"); !strings.Contains(said, "Not read by the hub: workspaces.far.") || strings.Contains(said, "restart") {
		t.Errorf("the hub says:\n%s", said)
	}
	control, _ := datadir.Dir(laptop.Data).Read(datadir.RunnerControl)
	(&rig.API{TB: t, URL: strings.Fields(control)[0], Token: hub.Token}).Expect(http.StatusForbidden, "POST", "/reload", nil)
}

func TestAWorkerOutlastsItsWorkspace(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("write_file", rig.Args{"path": "early", "content": "1\n"}),
		rig.Call("start_job", rig.Args{"command": "until [ -e go ]; do sleep 0.1; done; echo 2 >late", "idempotency_key": "long"}),
		rig.Wait,
		rig.Call("shell", rig.Args{"command": "touch go; until [ -e late ]; do sleep 0.1; done"}),
		rig.Report("Wrote both."),
	))})
	app := besides(w, "app")
	w.Up()
	w.MustRun("workspaces", "add", app)
	w.MustRun("send", "--thread", "task", "--workspace", "app", "Write two files.")
	worker := w.AwaitWorker(0, record.WorkerWaiting)
	w.Configure(rig.Options{})
	mustSay(w, 0, "reload", "Applied: ", "workspaces.app.")
	mustSay(w, 1, "send --workspace app More.", "no workspace")
	w.Expect(http.StatusAccepted, "POST", "/workers/"+worker.ID+"/messages", rig.Args{"text": "Finish."})
	w.AwaitWorker(0, record.WorkerDone)
	w.MustRun("apply", worker.ID)
	if status := w.Git("-C", app, "status", "--short"); !strings.Contains(status, "early") || !strings.Contains(status, "late") {
		t.Errorf("the repository has: %s", status)
	}
}

func TestAWorkspaceWrittenByHandLeavesTheStartingFolder(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{})
	w.Serve("up")
	rewrite(w, "", "[workspaces.app]\npath = '"+besides(w, "app")+"'\n")
	mustSay(w, 0, "reload", "Applied: workspaces.app.", "stays the default workspace until a restart")
	wantWorkspaces(w, "default app")
}
