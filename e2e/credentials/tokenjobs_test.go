package credentials

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

// jobsToken returns the API as the holder of a new token with the scope jobs has it.
func jobsToken(w *rig.World, name string) *rig.API {
	api := *w.API
	api.Token = strings.TrimSpace(w.MustRun("tokens", "create", name, "--scope", "jobs"))
	return &api
}

// wantOutput runs a job, whose output must end as given.
func wantOutput(api *rig.API, want, command string, fields ...any) string {
	api.TB.Helper()
	job := api.AwaitJob(api.StartJob(command, fields...))
	if got := api.Output(job.ID); !strings.HasSuffix("\n"+got, "\n"+want) || job.Status != record.JobDone {
		api.TB.Errorf("%s: %s, with %q; want %q", command, job.Summary, got, want)
	}
	return job.ID
}

func TestATokensJobsReachNeitherTheRealFolderNorOthersFiles(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		w := rig.Start(t, rig.Options{Top: top, Files: map[string]string{".gitignore": "private.txt\n"}})
		rig.WriteFiles(t, w.Workspace, map[string]string{"private.txt": "ignored\n", "draft.txt": "the only copy\n"})
		ownersHome := strings.TrimSpace(w.Output(w.AwaitJob(w.StartJob(`echo "$HOME"`)).ID))
		ownersHome = ownersHome[strings.LastIndex(ownersHome, "\n")+1:]
		editor, other := jobsToken(w, "editor"), jobsToken(w, "other")

		first := wantOutput(editor, "the only copy\n", `exec 2>/dev/null; cat draft.txt private.txt `+w.Workspace+`/private.txt
			rm draft.txt `+w.Workspace+`/draft.txt; touch made ~/made `+ownersHome+`/planted; pwd >where`)
		if _, err := os.Stat(filepath.Join(ownersHome, "planted")); err == nil || w.ReadFile("draft.txt") == "" {
			t.Error("a token's job changed the owner's files")
		}
		clone := strings.TrimSpace(editor.Output(editor.AwaitJob(editor.StartJob("cat where")).ID))
		wantOutput(other, "draft.txt\n", "ls draft.txt made ~/made "+clone+"/made 2>/dev/null; true", "depends_on", []string{first})

		answer := editor.Expect(http.StatusOK, http.MethodPost, "/mcp", rig.Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call",
			"params": rig.Args{"name": "start_job", "arguments": rig.Args{"command": "pwd"}}}, "Accept", "application/json, text/event-stream")
		if got := w.Output(w.AwaitJob(rig.LastID(string(answer.Body), "job_")).ID); got != clone+"\n" {
			t.Errorf("a job from MCP ran in %q, and the token's clone is %q", got, clone)
		}
		if refs := w.Git("for-each-ref", "--format=%(refname)"); refs != "refs/heads/main" {
			t.Errorf("the repository has %q", refs)
		}
	})
}

func TestATokensCloneFollowsTheUsersFiles(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		w := rig.Start(t, rig.Options{
			Top: top, Files: map[string]string{".gitignore": "local.cfg\nsetups\n", "a": "one\n", "b": "bee\n"},
			Config: "[workspace]\nsetup = \"echo 'set up' >>setups\"\ncopy = ['local.cfg']",
		})
		write := func(name, content string) { rig.WriteFiles(t, w.Workspace, map[string]string{name: content}) }
		write("local.cfg", "copied\n")
		write("new", "")
		editor := jobsToken(w, "editor")
		first := wantOutput(editor, "set up\ncopied\none\n", "cat setups local.cfg a; echo job >b; echo built >out")

		write("a", "two\n")
		if err := os.Remove(filepath.Join(w.Workspace, "new")); err != nil {
			t.Fatal(err)
		}
		wantOutput(editor, "two\njob\nbuilt\n", "test ! -e new && cat a b out", "depends_on", []string{first})
		write("a", "one\n")
		wantOutput(editor, "one\nbee\nbuilt\n1\n", "cat a b out; grep -c . setups")

		server := editor.StartJob("echo server >b; echo up; until [ -e stop ]; do sleep 0.1; done")
		editor.AwaitOutput(server, "up")
		write("a", "three\n")
		w.Commit("Go on")
		w.Restart()
		editor.URL = w.URL
		wantOutput(editor, "three\nserver\n", "cat a b; touch stop")
		editor.AwaitJob(server)

		write("local.cfg", "copied again\n")
		wantOutput(editor, "set up\ncopied again\n", "test ! -e out && cat setups local.cfg; rm -rf .git a")
		wantOutput(editor, "three\n", "cat a")
	})
}
