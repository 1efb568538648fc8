package oversight

import (
	"encoding/json"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/ops/eval"
	"earshot/internal/record"
)

func TestEvalComparesModelsAndHasNoEffects(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{
		Provider: "price = { input = 1, output = 2 }",
		Script: rig.Router(func(req modeltest.Request, news rig.News) rig.Args {
			if req.Model == "eager" && strings.Contains(news.Text, "slow") {
				return rig.Args{"action": "start", "task": "Profile the build."}
			}
			return rig.Args{"action": "reply", "text": "about " + news.ID}
		}),
	})
	var chat string
	for _, text := range []string{"hello", "the build feels slow", "thanks"} {
		var id string
		id, chat = w.Send("chat", text)
		w.AwaitTrigger(chat, record.KindReply, id)
	}

	printed := w.MustRun("eval", "test/small", "test/eager")
	for _, phrase := range []string{"agree on 2 of 3", "the build feels slow", "start Profile the build."} {
		if !strings.Contains(printed, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, printed)
		}
	}
	if triggers, workers := w.Triggers(chat), rig.List[record.Worker](w.API, "/workers"); len(triggers) != 6 || len(workers) > 0 {
		t.Errorf("the replay left %d Triggers and %d Workers", len(triggers), len(workers))
	}

	// An exported file works with no hub, also after a Windows editor has saved it.
	exported := "\uFEFF" + strings.ReplaceAll(w.MustRun("eval", "--export")+"\n"+`{"text": "so slow"}`, "\n", "\r\n")
	rig.WriteFiles(t, w.Home, map[string]string{"events.jsonl": exported, "broken.jsonl": "{\"text\": \"hi\"}\nhello\n"})
	w.Process.Kill()
	output, err := w.Command("eval", "--json", "--events", w.Home+"/events.jsonl", "test/small", "test/eager").Output()
	var report eval.Report
	if err != nil || json.Unmarshal(output, &report) != nil || report.Events != 4 || report.Models[1].AsFirst != 2 || report.Models[1].Cost <= 0 {
		t.Errorf("%v: %s", err, output)
	}
	if output, code := w.Run("eval", "--events", w.Home+"/broken.jsonl", "test/a", "test/b"); code != 1 || !strings.Contains(output, "line 2") {
		t.Errorf("exit code %d: %s", code, output)
	}
	if output, code := w.Run("eval", "--events", w.Home+"/events.jsonl", "test/a", "nowhere/b"); code != 1 || !strings.Contains(output, "nowhere") {
		t.Errorf("exit code %d: %s", code, output)
	}
}
