package written

import (
	"strings"

	"earshot/internal/lazy"
)

// Think opens a thought.
const Think = "<think>\n"

// Each family of models has its own tags around a thought.
const (
	opening = `<(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[THINK\]|◁think▷|<\|(?:START_THINKING|begin_of_thought)\|>|` +
		`<\|channel>thought|(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>`
	closing = `</(?:\w+:)?(?:think|thinking|thought|reasoning)>|\[/THINK\]|◁/think▷|<\|(?:END_THINKING|end_of_thought)\|>|` +
		`<channel\|>|<\|end\|>`
)

var (
	tag    = lazy.Regexp(`(` + opening + `)|` + closing)
	closer = lazy.Regexp(closing)
	// Some families put tags around the answer too.
	answerTags = lazy.Regexp(`^(?:<\|start\|>assistant)?<\|channel\|>final<\|message\|>|^<\|(?:START_RESPONSE|begin_of_solution)\|>|` +
		`<\|(?:return|END_RESPONSE|end_of_solution)\|>$`)
	// A tag that is spoken of stands in a sentence.
	sentenceBefore = lazy.Regexp(`(?:(?:[\pL,:|*#-]|\n\d+\.|^\d+\.) +|[(\x60'"“*])$`)
	sentenceAfter  = lazy.Regexp(`^(?: +\p{Ll}|[.,;:)?](?:\s|$))`)
	colonBefore    = lazy.Regexp(`:\s*$`)
	// A thought begins and ends between lines or sentences. One that has no full stop touches its closing tag.
	breakBefore = lazy.Regexp(`(?:\n|[.!?…。！？]\s*)$`)
	touchBefore = lazy.Regexp(`\S$`)
	answerAfter = lazy.Regexp(`^(?:[\sA-Za-z<{[\x60*#]|$)`)
)

// near is how many bytes beside a tag tell what it is.
const near = 8

// WithoutThoughts returns text without the reasoning in it. A tag in code, in quotes or in the middle of a sentence is only spoken of.
// Unopened reports a thought that had only its closing tag, as a chat template can put the opening one in the prompt.
func WithoutThoughts(text string) (answer string, unopened bool) {
	var kept strings.Builder
	quoted, from := spans(codeOrString().FindAllStringIndex(text, -1)), 0
	// shown is where an opening tag was only spoken of, until its closing one has come.
	shown := -1
	for _, at := range tag().FindAllStringSubmatchIndex(text, -1) {
		start, end, opens := at[0], at[1], at[2] >= 0
		before := text[max(start-near, from, 0):max(start, from)]
		// A quote that began in a thought ended with it.
		if quote := quoted.around(start); start < from || quote != nil && quote[0] >= from {
			continue
		}
		atBreak := strings.TrimSpace(text[from:start]) == "" || breakBefore().MatchString(before)
		switch {
		case opens && (!atBreak || colonBefore().MatchString(before) || spokenOf(text, start, end) && (start > 0 || !isClosed(text[end:]))):
			shown = start
		case opens:
			kept.WriteString(text[from:start])
			from = end + thoughtLength(text[end:])
		case shown >= 0 && (beginsLine(text, shown) || !beginsLine(text, start)):
			shown = -1
		case !atBreak && (!touchBefore().MatchString(before) || !answerAfter().MatchString(text[end:])):
		case from == 0 && !spokenOf(text, start, end) && text[start:end] != "<|end|>":
			from, unopened = end, true
		}
	}
	if from == 0 {
		return answerTags().ReplaceAllString(text, ""), false
	}
	return strings.TrimSpace(answerTags().ReplaceAllString(strings.TrimSpace(kept.String()+text[from:]), "")), unopened
}

// OpensWithThought reports whether text begins with the opening tag of a thought.
func OpensWithThought(text string) bool { return firstTag().MatchString(text) }

func beginsLine(text string, at int) bool { return at > 0 && text[at-1] == '\n' }

func spokenOf(text string, start, end int) bool {
	before, after := text[max(start-near, 0):start], text[end:min(end+near, len(text))]
	if beginsLine(text, start) && strings.HasPrefix(text[start:], "</") {
		return false
	}
	return sentenceBefore().MatchString(before) || sentenceAfter().MatchString(after)
}

// isClosed tells a first thought that begins like a sentence from a sentence that begins with a tag.
func isClosed(rest string) bool {
	at := closer().FindStringIndex(rest)
	return at != nil && !sentenceAfter().MatchString(rest[at[1]:])
}

// thoughtLength measures a thought from its opening tag on. One that is never closed takes all the rest.
func thoughtLength(rest string) int {
	length := len(rest)
	for from := 0; ; {
		at := closer().FindStringIndex(rest[from:])
		if at == nil {
			return length
		}
		start, end := from+at[0], from+at[1]
		if from = end; strings.HasSuffix(rest[:start], "`") && strings.HasPrefix(rest[end:], "`") {
			continue
		}
		// A model may think about the tag itself. If no other follows, that was the end after all.
		if length = end; beginsLine(rest, start) || !sentenceAfter().MatchString(rest[end:]) {
			return length
		}
	}
}
