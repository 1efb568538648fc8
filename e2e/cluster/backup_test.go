package cluster

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// questions returns a path for every ID in the store, and for a cursor that is
// open in the middle of each list.
func questions(hub *rig.World) []string {
	paths, lists := []string{"/tokens"}, []string{"/threads", "/workers", "/jobs"}
	for _, thread := range rig.List[record.Thread](hub.API, "/threads") {
		paths, lists = append(paths, "/threads/"+thread.ID, "/recall/"+thread.ID), append(lists, "/threads/"+thread.ID+"/triggers")
		for _, trigger := range hub.Triggers(thread.ID) {
			paths = append(paths, "/triggers/"+trigger.ID, "/triggers/"+trigger.ID+"/body", "/recall/"+trigger.ID)
		}
	}
	for _, worker := range rig.List[record.Worker](hub.API, "/workers") {
		paths = append(paths, "/workers/"+worker.ID, "/recall/"+worker.ID)
	}
	for _, job := range rig.List[record.Job](hub.API, "/jobs") {
		path := "/jobs/" + job.ID
		paths = append(paths, path, path+"/result", path+"/log", path+"/output?cursor="+rig.Get[record.Output](hub.API, path+"/output").NextCursor)
	}
	for _, list := range lists {
		paths = append(paths, list+"?cursor="+rig.Get[record.Page[any]](hub.API, list+"?limit=1").NextCursor)
	}
	return paths
}

func TestAStoreMovesToPostgresAndBackWithEveryAnswer(t *testing.T) {
	t.Parallel()
	database := storetest.Postgres(t)
	old := rig.Start(t, rig.Options{Script: rig.Roles(workOrReply, oneJob("echo once >> ran.txt"))})
	_, thread := old.Send("topic", "please work on the zeppelin")
	old.AwaitTrigger(thread, record.KindReport, "Finished.")
	old.AwaitJob(old.StartJob(`seq 1 100000; printf 'not text: \377\000'; exit 3`))
	large := map[string]string{"thread": "chat", "text": "größer 😀", "body": strings.Repeat("a line\x00\n", 100000)}
	sent := old.Expect(http.StatusAccepted, http.MethodPost, "/triggers", large, "Idempotency-Key", "once")
	old.AwaitTrigger(sent.Field("thread_id"), record.KindReply, sent.Field("id"))
	reader := strings.TrimSpace(old.MustRun("tokens", "create", "reader", "--scope", "read"))

	answers := map[string]string{}
	for _, path := range questions(old) {
		answers[path] = string(old.Expect(http.StatusOK, http.MethodGet, path, nil).Body)
	}
	move := func(from *rig.World, fromDatabase, toDatabase string) *rig.World {
		file, to := filepath.Join(t.TempDir(), "backup"), sibling(t, old)
		from.MustRun("backup", file, "--database", fromDatabase)
		to.MustRun("restore", file, "--database", toDatabase)
		if output, code := to.Run("restore", file, "--database", toDatabase); code != 1 || !strings.Contains(output, "never overwrites") {
			t.Errorf("a second restore: exit code %d: %s", code, output)
		}
		to.Serve("hub", "--database", toDatabase)
		for path, want := range answers {
			if got := string(to.Expect(http.StatusOK, http.MethodGet, path, nil).Body); got != want {
				t.Errorf("%s is now\n%.1500s\nand was\n%.1500s", path, got, want)
			}
		}
		if again := to.Expect(http.StatusAccepted, http.MethodPost, "/triggers", large, "Idempotency-Key", "once"); again.Field("id") != sent.Field("id") {
			t.Error("an idempotency key was lost")
		}
		to.Expect(http.StatusOK, http.MethodGet, "/threads", nil, "Authorization", "Bearer "+reader)
		awaitRunner(to, "local", false)
		rig.Eventually(t, "the index to be rebuilt", func() bool { return len(rig.Get[record.Page[any]](to.API, "/search?q=zeppelin").Items) > 0 })
		return to
	}
	shared := move(old, "", database)
	for _, hub := range []*rig.World{move(shared, database, ""), shared} {
		id, chat := hub.Send("chat", "still there?")
		hub.AwaitTrigger(chat, record.KindReply, id)
	}
}

func TestARestoreSparesAStoreThatHasOnlyNotes(t *testing.T) {
	t.Parallel()
	w, file := rig.Start(t, rig.Options{}), filepath.Join(t.TempDir(), "backup")
	w.MustRun("backup", file)
	w.MustRun("notes", "add", "Never deploy on Fridays")
	w.Process.Kill()
	if output, code := w.Run("restore", file); code != 1 || !strings.Contains(output, "never overwrites") {
		t.Errorf("exit code %d: %s", code, output)
	}
}

func TestUpUsesTheDatabaseThatTheOtherCommandsDo(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Env: []string{"EARSHOT_DATABASE=" + storetest.Postgres(t)}})
	reader := strings.TrimSpace(w.MustRun("tokens", "create", "reader", "--scope", "read"))
	job := w.AwaitJob(w.StartJob("true"))
	w.Expect(http.StatusOK, http.MethodGet, "/jobs/"+job.ID, nil, "Authorization", "Bearer "+reader)
}
