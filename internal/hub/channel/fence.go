package channel

import "strings"

// Fenced returns code as a Markdown block that nothing in it can close.
func Fenced(info, code string) string {
	fence := "```"
	for strings.Contains(code, fence) {
		fence += "`"
	}
	if code != "" && !strings.HasSuffix(code, "\n") {
		code += "\n"
	}
	return fence + info + "\n" + code + fence
}

// Closed ends a code block that Markdown leaves open, so that more can follow it.
func Closed(markdown string) string {
	var fence string
	for line := range strings.Lines(markdown) {
		if fence == "" {
			fence = fenceOf(line)
		} else if closes(line, fence) {
			fence = ""
		}
	}
	return strings.TrimSpace(markdown + "\n" + fence)
}
