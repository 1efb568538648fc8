package mail

import (
	"strings"

	"earshot/internal/lazy"
)

// history matches where a signature, a forwarded mail or unmarked history starts.
var history = lazy.Regexp(`(?im)^(-- $` +
	`|-{2,} ?(original message|forwarded message|ursprüngliche nachricht|message d'origine|mensaje original) ?-{2,}` +
	`|begin forwarded message:` +
	`|(_{10,}\n+)?\*?(from|von|de|van|da) ?:\*? .+\n\*?(sent|date|gesendet|envoyé|enviado|verzonden|inviato) ?:)`)

// newWords drops what a mail repeats. Answers between quotations stay.
func newWords(text string) string {
	if at := history().FindStringIndex(text); at != nil {
		text = text[:at[0]]
	}
	var kept []string
	quoting := false
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimRight(line, " \t")
		switch {
		case strings.HasPrefix(line, ">"):
			if !quoting {
				kept = append(withoutAttribution(kept), "")
			}
			quoting = true
		case line != "":
			kept, quoting = append(kept, line), false
		case len(kept) > 0 && kept[len(kept)-1] != "":
			kept = append(kept, "")
		}
	}
	return strings.TrimSpace(strings.Join(kept, "\n"))
}

// withoutAttribution drops a last line such as "On Monday, Sam <sam@…> wrote:".
// In any language, it ends with a colon and has an address.
func withoutAttribution(lines []string) []string {
	trim := func() {
		for len(lines) > 0 && lines[len(lines)-1] == "" {
			lines = lines[:len(lines)-1]
		}
	}
	trim()
	if len(lines) == 0 {
		return lines
	}
	last := lines[len(lines)-1]
	if !strings.HasSuffix(last, "wrote:") && (!strings.HasSuffix(last, ":") || !strings.Contains(last, "@")) {
		return lines
	}
	lines = lines[:len(lines)-1]
	// A long one is wrapped.
	if n := len(lines); n > 0 && !strings.HasPrefix(last, "On ") &&
		strings.HasPrefix(lines[n-1], "On ") && strings.ContainsAny(lines[n-1], "0123456789") {
		lines = lines[:n-1]
	}
	trim()
	return lines
}
