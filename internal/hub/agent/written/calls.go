package written

import (
	"slices"
	"strings"
	"sync"

	"earshot/internal/hub/model"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A Reading is what a text turned out to be. The zero Reading is an answer in words.
type Reading struct {
	// Calls are whole and beyond doubt. They have no IDs.
	Calls []model.ToolCall
	// Attempt says that a call was meant which is not to be run as it is. Tool is its tool, if that can be told.
	Attempt bool
	Tool    string
}

// Read finds the calls of some tools in the text of an answer to some messages.
//
// Only a text that is nothing but calls gives any, and never if the messages show such a call: whoever
// wrote that could otherwise have it run by asking the model to repeat it. Nor does the text of a model
// that is known to make real calls: its JSON is what somebody asked to see.
func Read(text string, tools []string, messages []model.Message, makesRealCalls bool) Reading {
	r := reader{strings.TrimSpace(text), tools, sync.OnceValue(func() string { return shownIn(messages) })}
	if r.text == "" {
		return Reading{}
	}
	if playedResult().MatchString(r.text) {
		return Reading{Attempt: true}
	}
	calls := r.whole(r.text)
	part, tool := r.text, ""
	if len(calls) > 0 {
		tool = calls[0].Name
	} else if part, tool = r.attempt(); part == "" {
		return Reading{}
	}
	switch {
	case r.isCopy(part), makesRealCalls && len(calls) > 0 && !markers().MatchString(part) && !r.namesRecord(part):
		return Reading{}
	case makesRealCalls || len(calls) == 0 || slices.ContainsFunc(calls, r.wasShown):
		return Reading{Attempt: true, Tool: tool}
	}
	return Reading{Calls: calls}
}

type reader struct {
	text  string
	tools []string
	// shown is all that others have put before the model.
	shown func() string
}

func (r reader) has(tool string) bool { return slices.Contains(r.tools, tool) }

func shownIn(messages []model.Message) string {
	var all strings.Builder
	for _, message := range messages {
		if message.Role == model.Assistant {
			continue
		}
		// An opening recaps the model's own calls, which it may well make again.
		all.WriteString(recap().ReplaceAllString(message.Text, "") + "\n")
		for _, result := range message.Results {
			all.WriteString(result.Text + "\n")
		}
	}
	return all.String()
}

var (
	// playedResult finds an answer in which a small model goes on with the tool's part of the conversation.
	playedResult = lazy.Regexp(`(?s)^<tool_(?:response|result)>.*</tool_(?:response|result)>$`)
	recap        = lazy.Regexp(`(?m)^You called .*`)
	// layout is what a copy may differ in: spaces, punctuation, escapes and a file's line numbers.
	layout  = lazy.Regexp(`\\+(?:[nt]|u00..)|[^\pL\\]+|\\`)
	spacing = lazy.Regexp(`[\s\\]+`)
)

// isCopy reports whether a part of the answer repeats what was shown.
func (r reader) isCopy(part string) bool {
	letters := func(text string) string { return layout().ReplaceAllString(bare(text), "") }
	return letters(part) != "" && strings.Contains(letters(r.shown()), letters(part))
}

// wasShown reports whether the model was shown JSON that calls the same tool, or has the same arguments.
func (r reader) wasShown(call model.ToolCall) bool {
	if slices.ContainsFunc(named().FindAllStringSubmatch(r.shown(), -1), func(match []string) bool { return match[1] == call.Name }) &&
		argumentsKey().MatchString(r.shown()) {
		return true
	}
	arguments := spacing().ReplaceAllString(call.Arguments, "")
	return arguments != "{}" && strings.Contains(spacing().ReplaceAllString(r.shown(), ""), arguments)
}

// namesRecord reports whether a part of the answer has an ID that the model was shown. An example would not.
func (r reader) namesRecord(part string) bool {
	return slices.ContainsFunc(record.IDsIn(part), func(id string) bool { return strings.Contains(r.shown(), id) })
}
