package window

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"earshot/internal/hub/model"
	"earshot/internal/record"
)

var anyStep = rapid.Custom(func(t *rapid.T) Step {
	calls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Call {
		id := record.CallPrefix.New()
		request := model.ToolCall{Name: "recall", Arguments: anyText.Draw(t, "arguments")}
		return Call{ID: id, Request: request, Result: strings.ToUpper(id) + anyText.Draw(t, "result")}
	}), 1, 3).Draw(t, "calls")
	return Step{ID: record.StepPrefix.New(), Input: anyText.Draw(t, "input"), Calls: calls}
})

func TestReopeningFitsAndKeepsTheNewestResults(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		room := Room(rapid.IntRange(MinRoom, 20000).Draw(t, "room"))
		asked := Item{Trigger: anyTrigger.Draw(t, "asked")}
		asked.Trigger.Author = "sam"
		turn := Underway{Asked: []Item{asked}, Style: Style{Message: 600}, Steps: rapid.SliceOfN(anyStep, 1, 4).Draw(t, "steps")}
		var calls []Call
		for _, step := range turn.Steps {
			for i, call := range step.Calls {
				step.Calls[i].Result = Excerpt(call.Result, call.ID, room.Result())
			}
			calls = append(calls, step.Calls...)
		}
		sections := []Section{
			{Title: "Task", Text: anyText.Draw(t, "task"), Source: "wkr_x", Weight: 6, Needed: true},
			{Title: "List", Lines: rapid.SliceOfN(anyText, 0, 5).Draw(t, "lines")},
		}
		text := Reopening(sections, rapid.SliceOfN(anyStep, 0, 2).Draw(t, "earlier"), turn, room, 20)
		if Tokens(text) > room.Reopening(20) || !strings.Contains(text, "# Task") || !strings.Contains(text, asked.Trigger.ID) ||
			!strings.Contains(text, strings.TrimSpace(calls[len(calls)-1].Result)) {
			t.Fatalf("%d tokens of %d: %s", Tokens(text), room, text)
		}
		for _, call := range calls {
			if !strings.Contains(text, call.ID) && !strings.Contains(text, "and others") {
				t.Fatalf("%s is not named in: %s", call.ID, text)
			}
		}
	})
}
