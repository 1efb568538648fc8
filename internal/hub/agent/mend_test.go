package agent

import (
	"context"
	"testing"

	"earshot/internal/hub/model"
)

func TestAThoughtWithNoOpeningTagIsKeptOutOfDrafts(t *testing.T) {
	h := &holder{Scheduler: &Scheduler{Drafts: &Drafts{}}}
	say := func(name string, cut bool, pieces ...string) (drafted, answer string) {
		m := model.Model{Name: name}.Through(func(_ context.Context, req model.Request) (got model.Answer, _ error) {
			for _, piece := range pieces {
				req.ShowText(piece)
				got.Message.Text, got.Cut = got.Message.Text+piece, cut
				drafts, _ := h.Drafts.Watch("")
				for _, draft := range drafts {
					drafted += draft.Text + "|"
				}
			}
			return got, nil
		})
		var req model.Request
		req.OnText, _ = h.Drafts.begin(h.Agent, "thr_x")
		got, err := h.answerOf(t.Context(), Brief{Model: m}, prompt{}, req)
		if err != nil {
			t.Fatal(err)
		}
		return drafted, got.Message.Text
	}
	thought := []string{"Weighing.</th", "ink>", "Hel", "lo."}
	say("local/any", false, thought...)
	for _, name := range []string{"local/any", "ollama/deepseek-r1:8b"} {
		if drafted, answer := say(name, false, thought...); drafted != "Hel|Hello.|" || answer != "Hello." {
			t.Errorf("%s drafted %q and answered %q", name, drafted, answer)
		}
		if drafted, answer := say(name, true, "Weighing"); drafted+answer != "" {
			t.Errorf("%s, cut off in its thought, drafted %q and answered %q", name, drafted, answer)
		}
	}
	if drafted, _ := say("local/plain", false, "Hel", "lo."); drafted != "Hel|Hello.|" {
		t.Errorf("a plain model drafted %q", drafted)
	}
}
