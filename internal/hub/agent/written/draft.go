package written

import (
	"strings"
	"unicode"

	"earshot/internal/lazy"
)

var (
	firstTag = lazy.Regexp(`^\s*(?:` + opening + `)`)
	// callStart finds a call, or what may yet become one.
	callStart = lazy.Regexp(marker + "|^`+\\w*\\s*$|^\\[?\\w+[({]|(?:^|\n)(?:```\\w*\\s*)?(?:[\\[{]\\s*)+" +
		`(?:"(?:name|tool\w*|function\w*|type|id|arguments|parameters|decisions|trigger|action)"|"?\w*\s*$)`)
	// halfTag finds what may yet become a tag.
	halfTag = lazy.Regexp(`(?:<[\w|｜▁/:]*|\[/?[A-Z_]*|◁/?\w*|(?:<\|\w+\|?>\w*)+(?:<\|?\w*\|?)?)$`)
)

// Draft returns what can be shown of a text that is still arriving: no thought, no part of a tag, and nothing of a call.
func Draft(text string) string {
	// Only the end tells whether a first tag is spoken of.
	text, _ = WithoutThoughts(firstTag().ReplaceAllString(text, Think))
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	if at := callStart().FindStringIndex(text); at != nil {
		text = text[:at[0]]
	}
	return halfTag().ReplaceAllString(text, "")
}
