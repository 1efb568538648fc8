package redact

import "bytes"

// A followUp is a rule that earlier text has put in force for a while, as the
// word mysql does for -p. It is tried at every position. Looking ahead from the
// earlier text instead would hold back a finished line.
type followUp struct {
	match func(c *cursor, before []byte) *hit
	until []string // the last text at which it is tried
	lines int      // how many ends of lines it outlasts
}

// step tries the followUp at the cursor, and returns what remains of it.
func (s *followUp) step(c *cursor, before []byte) (h *hit, rest *followUp) {
	switch rest = s; {
	case c.sees("\\\n", "\\\r", `\\\n`, `\\\r`) && !bytes.HasSuffix(before, []byte(`\`)):
		rest = &followUp{s.match, s.until, s.lines + 1} // the shell goes on in the next line
	case c.sees("\n", `\n`):
		rest = &followUp{s.match, s.until, s.lines - 1}
	}
	if rest.lines < 0 || c.sees(s.until...) {
		rest = nil
	}
	return s.match(c, before), rest
}
