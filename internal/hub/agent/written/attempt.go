package written

import (
	"encoding/json"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

// What is found here is never run, so a mistake costs one more request.

// marker is how any family of models begins a call: <tool_call>, [TOOL_CALLS], <|python_tag|>, <function=…>, and so on.
const marker = `(?i:<[^<>\s/]{0,12}(?:tool.?(?:call|use|code)|function(?:.?call|=|>| name=)|invoke |python_tag|start_action|tools>)|` +
	`\[TOOL_(?:CALLS|REQUEST)\]|(?:<\|[\w|<> ]+)?\bto=functions\.|<\|channel\|>commentary|functools\[)`

// maxPlaces bounds the places in one text that are looked at.
const maxPlaces = 50

var (
	markers = lazy.Regexp(marker)
	// typeName tells a program's type, as in Vec<ToolCall>, from a marker.
	typeName = lazy.Regexp(`[A-Z][a-z]`)
	// jsonStart finds a JSON object after a line's start or a sentence's end, in a list or a fence or neither.
	jsonStart = lazy.Regexp("(?m)(?:^|[.:!] )[ \t]*(```\\w*\\s*)?(?:\\[\\s*)?\\{")
	// named finds the tool in JSON that need not be valid.
	named        = lazy.Regexp(`\b(?:name|tool|tool_name|function|action)\\*["']?\s*:\s*\\*["'](?:functions\.)?([\w-]+)`)
	argumentsKey = lazy.Regexp(`\b(?:arguments|parameters|args|input|action_input)\\*["']?\s*:`)
	// routing finds the arguments of route, or a part of them.
	routing = lazy.Regexp(`^\{\s*["']?decisions["']?\s*:\s*(?:"?\[\s*\{\s*\\?["']?(?:trigger|action)|[\s\[{"\w]*$)|` +
		`\btrigger["']?\s*:\s*["']trg_`)
	// asFunction finds a call in the manner of Python, or of an opening's recap.
	asFunction = lazy.Regexp("^(?:```\\w*\\s*)?(?:You called |\\[|print\\()?(?:\\w+\\.)?(\\w+)" + `(?:\(\s*(?:\w+\s*=|[{)"])|:?\s*\{)`)

	announcement = lazy.Regexp(`(?i)\b(?:I['’]ll|I will|I need to|I am going to|I['’]m going to|let me|let['’]s) (?:\w+ ){0,2}` +
		`(?:call|use|run|read|check|look|search|start|route|report|edit|write|fix|open|list|do)\b[^\n]*\s*$`)
	example = lazy.Regexp(`(?i)\b(?:example|e\.g|such as|like|contains?|says|said|reads|wrote|writes|format|shape|would)\b[^\n]*:\s*$`)
	// prose finds a sentence after the last bracket.
	prose = lazy.Regexp(`[}\])>][^}\])>"]*\pL[^}\])>"]*[.!?]\s*$`)
)

// attempt returns the part of the text that was meant as a call, if any, and its tool.
func (r reader) attempt() (part, tool string) {
	quoted := spans(code().FindAllStringIndex(r.text, -1))
	for _, at := range markers().FindAllStringIndex(r.text, maxPlaces) {
		if !typeName().MatchString(r.text[at[0]:at[1]]) && r.marksCall(at[0], quoted.around(at[0])) {
			return r.text[at[0]:], r.firstTool(r.text[at[0]:])
		}
	}
	if match := asFunction().FindStringSubmatch(r.text); match != nil && r.has(match[1]) && !endsInProse(r.text) {
		return r.text, match[1]
	}
	for _, at := range jsonStart().FindAllStringSubmatchIndex(r.text, maxPlaces) {
		start, fenced := at[1]-1, at[2] >= 0
		if quoted.around(start) != nil && !fenced {
			continue
		}
		before := r.text[:min(at[0]+1, start)]
		if fenced {
			before = r.text[:at[2]]
		}
		part, after := firstValue(r.text[start:])
		if tool := r.toolIn(part); tool != "" && r.isMeant(before, part, after, fenced) {
			return part, tool
		}
	}
	return "", ""
}

// marksCall tells a marker that begins a call from one that is spoken of or shown. The quote is the one that it is in, if any.
func (r reader) marksCall(at int, quote []int) bool {
	before, rest := r.text[:at], r.text[at:]
	switch {
	case quote != nil:
		return r.text[quote[0]] == '`' && quote[1] == len(r.text) && r.firstTool(rest) != "" && (quote[0] == 0 || announces(r.text[:quote[0]]))
	case !hasWords(rest):
		// It was cut off here, unless it ends a sentence.
		return !sentenceBefore().MatchString(record.Tail(before, near))
	case r.firstTool(rest) == "" && !strings.ContainsAny(rest, "{="), introduces(before):
		return false
	case before == "" || strings.HasSuffix(strings.TrimRight(before, " \t"), "\n"):
		return !sentenceAfter().MatchString(rest[strings.IndexAny(rest, ">]")+1:])
	}
	return !endsInProse(rest)
}

// isMeant tells JSON that is a call from JSON that the words around it explain.
func (r reader) isMeant(before, part, after string, fenced bool) bool {
	switch {
	case introduces(before):
		return false
	case announces(before) || r.namesRecord(part):
		return true
	case !hasWords(before):
		return !endsInProse("}" + after)
	}
	return !fenced && !hasWords(after)
}

func announces(before string) bool { return announcement().MatchString(record.Tail(before, 200)) }
func introduces(before string) bool {
	return example().MatchString(bare(record.Tail(before, 200))) && !announces(before)
}
func endsInProse(text string) bool { return prose().MatchString(record.Tail(text, 2000)) }

// firstValue splits text after its first JSON value. One that is broken reaches to the end of its fence, or of the text.
func firstValue(text string) (value, after string) {
	if n := valueLength(text); n > 0 {
		return text[:n], text[n:]
	}
	value, after, _ = strings.Cut(text, "\n```")
	return value, after
}

// toolIn names the tool that a piece of JSON calls, whole or broken.
func (r reader) toolIn(part string) string {
	if calls := r.whole(part); len(calls) > 0 {
		return calls[0].Name
	}
	if r.has("route") && routing().MatchString(part) && (r.namesRecord(part) || !json.Valid([]byte(part))) {
		return "route"
	}
	match := named().FindStringSubmatch(part)
	// With a schema, it defines the tool.
	if match == nil || strings.Contains(part, `"properties"`) {
		return ""
	}
	for _, tool := range r.tools {
		if tool == match[1] && (argumentsKey().MatchString(part) || !json.Valid([]byte(part))) ||
			strings.HasSuffix(part, match[0]) && strings.HasPrefix(tool, match[1]) {
			return tool
		}
	}
	return ""
}

func (r reader) firstTool(text string) string {
	words := word().FindAllString(record.Head(text, 400), -1)
	if i := slices.IndexFunc(words, r.has); i >= 0 {
		return words[i]
	}
	return ""
}
