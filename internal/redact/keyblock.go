package redact

import (
	"bytes"
	"strings"
)

const (
	keyBlockName   = "private key"
	keyBlockAnchor = "PRIVATE KEY"
	// keyBlockReach is how much other text may stand between two lines of a
	// key: headers, a log's timestamps, the quotes of source code.
	keyBlockReach = 200
	fullKeyLine   = 32
)

var base64Chars = oneOf(alnumChars + "+/=")

// A keyBlockScanner hides the base64 that follows a private key's BEGIN line.
// It works line by line, so it holds nothing back while it waits for an END that
// may never come, and the lines of a file keep their numbers.
type keyBlockScanner struct {
	reach     int  // positive inside a block
	afterFull bool // the last line was full, so a short one may end the key
	reported  bool
}

func (s *keyBlockScanner) scan(p *pass) {
	for p.pos < len(p.text) {
		step := s.findBlock
		if s.reach > 0 {
			step = s.readBlock
		}
		if !step(p) {
			return
		}
	}
}

// findBlock returns false when it needs more text.
func (s *keyBlockScanner) findBlock(p *pass) bool {
	if i := bytes.Index(p.text[p.pos:], []byte(keyBlockAnchor)); i >= 0 {
		p.pos += i
	} else {
		p.pos = max(p.pos, len(p.text)-len(keyBlockAnchor)+1)
	}
	c := cursor{text: p.text, pos: p.pos}
	begins := c.accept(keyBlockAnchor) && c.acceptAny("-----", " BLOCK-----", " ----") != "" &&
		bytes.Contains(p.text[max(p.pos-lookBehind, 0):p.pos], []byte("BEGIN "))
	if c.needsMore && !p.final {
		return false
	}
	if p.pos++; begins {
		*s, p.pos = keyBlockScanner{reach: keyBlockReach}, c.pos
	}
	return true
}

// lastLine tells the short end of a key from the words after a truncated one.
func lastLine(run string) bool {
	return strings.HasSuffix(run, "=") || len(run) >= 4 && !smalls.all(run)
}

// isLongName recognises the names and paths in code that mentions a BEGIN line.
// Two in five letters of a key are small, and nearly all of a name's.
func isLongName(run string) bool {
	return smalls.count(run)*4 >= len(run)*3 && len(nameWords(run)) > 3 && !isRandom(run)
}

// readBlock judges one run of base64, or passes one other character.
func (s *keyBlockScanner) readBlock(p *pass) bool {
	c := cursor{text: p.text, pos: p.pos}
	for c.pos-p.pos < maxValue && (len(c.span(base64Chars, 1)) > 0 || c.acceptAny(`\/`, `\u002B`, `\u003d`) != "") {
	}
	run := string(p.text[p.pos:c.pos])
	endsLine := run != "" && (c.peek() == endOfText || c.sees("\r", "\n", `\`, `"`, "'", "`", " -", "--"))
	secret := len(run) >= fullKeyLine || endsLine && (s.afterFull && lastLine(run) || len(run) >= minRandom && mixed(run))
	secret = secret && (s.afterFull || !isLongName(run))
	ends := run == "" && c.acceptAny("-END ", "- END ") != ""
	if run == "" && !ends {
		skipCharacter(&c)
	}
	if c.needsMore && !p.final {
		return false
	}
	switch {
	case ends:
		s.reach = 0
	case secret:
		if !s.reported {
			// A line that all keys share does not say which one to rotate.
			s.reported = !strings.HasPrefix(run, openSSHPreamble)
			p.found.add(Finding{Name: keyBlockName, Certain: s.reported, Fingerprint: fingerprint([]byte(run))})
		}
		p.replace(p.pos, c.pos, marker(keyBlockName))
		s.reach, s.afterFull = keyBlockReach, len(run) >= fullKeyLine
	default:
		s.reach -= c.pos - p.pos
	}
	p.pos = c.pos
	return true
}
