package console

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A step shows so many turns before it, calls in a turn, and IDs of its window.
const shownTurns, shownCalls, shownPointers = 8, 12, 40

// A turn is a model call and what is recorded about it.
type turn struct {
	window.Step
	Seq          int64
	Agent, Model string
	Time         time.Time
	Latency      time.Duration
	// Cost is negative when the model's price is not known.
	Cost         float64
	conversation string
}

// turns returns the steps that the end of a query selects.
func turns(v *visit, where string, args ...any) ([]turn, error) {
	list, err := store.All(v.r, func(row store.Row) (t turn, err error) {
		err = row.Scan(&t.ID, &t.Seq, &t.Agent, &t.Model, store.Time(&t.Time), &t.Latency, &t.Cost, &t.conversation)
		t.Latency *= time.Millisecond
		return t, err
	}, `SELECT id, seq, agent_id, model, created, latency_ms, COALESCE(cost, -1), conversation_id FROM steps `+where, args...)
	if err != nil {
		return nil, err
	}
	for i, t := range list {
		if list[i].Step, err = agent.Step(v.r, t.ID); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// firstCalls bounds the calls that one step shows.
func firstCalls(step window.Step) []window.Call { return step.Calls[:min(len(step.Calls), shownCalls)] }

// indent lays arguments out, if they are JSON.
func indent(arguments string) string {
	var laid bytes.Buffer
	if len(arguments) > entryText || json.Indent(&laid, []byte(arguments), "", "  ") != nil {
		return arguments
	}
	return laid.String()
}

// mainArgument returns the argument that says most about a tool call.
func mainArgument(arguments string) string {
	var named map[string]any
	_ = json.Unmarshal([]byte(arguments), &named)
	for _, name := range []string{"command", "path", "query", "id", "job_id", "text"} {
		if value, ok := named[name].(string); ok {
			return record.Line(value, 100)
		}
	}
	return record.Line(arguments, 100)
}

// A modelInput is all that one model call was given.
type modelInput struct {
	turn
	// Conversation has the steps before this one.
	window.Conversation
}

func modelInputOf(v *visit, id string) (s modelInput, err error) {
	all, err := turns(v, `WHERE conversation_id = (SELECT conversation_id FROM steps WHERE id = $1)
		AND seq <= (SELECT seq FROM steps WHERE id = $1) ORDER BY seq`, id)
	if err != nil || len(all) == 0 {
		return s, cmp.Or(err, record.NotFound(id))
	}
	s.turn = all[len(all)-1]
	for _, earlier := range all[:len(all)-1] {
		s.Steps = append(s.Steps, earlier.Step)
	}
	var tools []byte
	err = store.Scan(v.r, []any{&s.System, &tools},
		`SELECT system, tools FROM conversations WHERE tools <> '' AND frozen = (SELECT frozen FROM conversations WHERE id = $1) LIMIT 1`, s.conversation)
	if err != nil || len(tools) == 0 {
		return s, err
	}
	return s, json.Unmarshal(tools, &s.Tools)
}

// transcript returns the window's turns as text, in the order of the request.
func (s modelInput) transcript() string {
	var text strings.Builder
	for _, message := range s.Request(s.Step).Messages {
		fmt.Fprintf(&text, "\n===== %s =====\n", message.Role)
		for _, result := range message.Results {
			fmt.Fprintf(&text, "[result] %s\n", result.Text)
		}
		if message.Text != "" {
			text.WriteString(message.Text + "\n")
		}
		for _, call := range message.Calls {
			fmt.Fprintf(&text, "[call] %s %s\n", call.Name, call.Arguments)
		}
	}
	return text.String()
}

func wholeWindow(v *visit, id string) (string, error) {
	s, err := modelInputOf(v, id)
	text := "===== system =====\n" + s.System + "\n\n===== tools =====\n"
	for _, tool := range s.Tools {
		text += fmt.Sprintf("%s: %s\n%s\n", tool.Name, tool.Description, tool.Schema)
	}
	return text + s.transcript(), err
}

// A share is one part of a bar, placed in percent.
type share struct {
	Name     string
	Tokens   int
	X, Width float64
}

// shares divides the window's estimated tokens among its parts.
func (s modelInput) shares() []share {
	opening, fresh, history := s.Opening, window.Tokens(s.Input), 0
	if n := len(s.Steps); n > 0 {
		opening = s.Steps[0].Opening
		for _, call := range s.Steps[n-1].Calls {
			fresh += window.Tokens(call.Result)
		}
		history = max(s.Step.Estimate-s.Fixed()-window.Tokens(opening)-fresh, 0)
	}
	parts := []share{{Name: "Prompt and tools", Tokens: s.Fixed()}, {Name: "Opening", Tokens: window.Tokens(opening)},
		{Name: "Earlier turns", Tokens: history}, {Name: "New", Tokens: fresh}}
	total, before := s.Fixed()+parts[1].Tokens+history+fresh, 0
	for i, part := range parts {
		parts[i].X, parts[i].Width = percent(before, total), percent(part.Tokens, total)
		before += part.Tokens
	}
	return parts
}

// A pointer is an ID in a window. Spilled is the size of what it leads to, and
// zero when all of that was inline.
type pointer struct {
	ID, Summary string
	Spilled     int64
}

// pointers sorts the newest IDs of a window by whether their content was in it.
func pointers(v *visit, transcript string) (inline, spilled []pointer, err error) {
	ids := record.IDsIn(transcript)
	seen := withoutLayout(transcript)
	for _, id := range slices.Backward(ids[max(len(ids)-shownPointers, 0):]) {
		p := pointer{ID: id}
		if p.Summary, err = recall.Summary(v.r, v.viewer, id); record.Refused(err) {
			continue
		} else if err != nil {
			return nil, nil, err
		}
		text, size, err := contentOf(v, id)
		switch {
		case err != nil:
			return nil, nil, err
		case size == 0:
		case int64(len(text)) >= size && strings.Contains(seen, withoutLayout(text)):
			inline = append(inline, p)
		default:
			p.Spilled = size
			spilled = append(spilled, p)
		}
	}
	return inline, spilled, nil
}

// withoutLayout drops the white space and quotation marks that a window adds.
func withoutLayout(text string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == '>' || r == '|' {
			return -1
		}
		return r
	}, text)
}

// contentOf returns the start of what a record holds, and the size of it all.
func contentOf(v *visit, id string) (text string, size int64, err error) {
	switch {
	case record.TriggerPrefix.Names(id):
		t, err := store.Trigger(v.r, id)
		if t.Attached {
			return "", t.BodySize, err
		}
		return t.Text, t.TextSize, err
	case record.JobPrefix.Names(id):
		job, err := jobs.Get(v.r, id)
		if err != nil {
			return "", 0, err
		}
		start, err := jobs.ReadOutput(v.r, job, "", pageBytes)
		return start.Text, job.Output, err
	case record.CallPrefix.Names(id):
		call, err := recall.LoadCall(v.r, id)
		return call.Result, int64(len(call.Result)), err
	case record.NotePrefix.Names(id):
		note, err := store.Note(v.r, id)
		return note.Text, int64(len(note.Text)), err
	}
	return text, size, err
}

func stepPage(v *visit, id string) (view, error) {
	s, err := modelInputOf(v, id)
	if err != nil {
		return view{}, err
	}
	page := struct {
		turn
		Conversation window.Conversation
		Shares       []share
		// Recent are the last turns before it; Skipped counts those before them.
		Recent  []window.Step
		Skipped int
		// Results are those of the step before, which this one was the first to see.
		Results         []window.Call
		Inline, Spilled []pointer
		// LastSpill is the last step of the conversation before this one.
		Previous, Next, LastSpill string
	}{turn: s.turn, Conversation: s.Conversation, Shares: s.shares(), Skipped: max(len(s.Steps)-shownTurns, 0)}
	page.Recent = s.Steps[page.Skipped:]
	if n := len(s.Steps); n > 0 {
		page.Results = firstCalls(s.Steps[n-1])
	}
	for into, distance := range map[*string]int{&page.Previous: -1, &page.Next: 1, &page.LastSpill: -len(s.Steps) - 1} {
		seq := s.Seq + int64(distance)
		if *into, err = store.Optional[string](v.r, `SELECT id FROM steps WHERE agent_id = $1 AND seq = $2`, s.Agent, seq); err != nil {
			return view{}, err
		}
	}
	page.Inline, page.Spilled, err = pointers(v, s.transcript())
	return view{Template: "step", Title: "What the model saw", Section: "work", Still: true, Page: page}, err
}

func callPage(v *visit, id string) (view, error) {
	call, err := recall.LoadCall(v.r, id)
	if err != nil {
		return view{}, err
	}
	content, err := textPageOf(v, id, strings.NewReader(call.Result), int64(len(call.Result)), false)
	return view{Template: "call", Title: call.Name, Section: "work", Still: true, Page: struct {
		Name, Step string
		Result     textPage
	}{call.Name, call.Step, content}}, err
}
