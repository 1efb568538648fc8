package redact

import "bytes"

const (
	// Cloud registries use whole signed tokens as passwords.
	maxUserinfo    = 4096
	maxDSNPassword = 128
)

var (
	urlUser     = printableBut(" \"'`\\/?#:[]<>")
	urlPassword = printableBut(" \"'`\\/?<>")
	dsnPassword = printableBut(" \"'`\\:")
	dsnNetworks = []string{"@tcp(", "@unix(", "@cloudsql("}
)

func matchURLPassword(c *cursor, _ []byte) *hit {
	if passUser(c); !c.accept(":") {
		return nil
	}
	start := c.pos
	// A password may hold an @ itself, so the host starts at the last one.
	size := bytes.LastIndexByte(passText(c, urlPassword, maxUserinfo), '@')
	if size < 0 {
		return nil
	}
	return passURLPassword(c, start, size)
}

func passURLPassword(c *cursor, start, size int) *hit {
	c.pos = start + size
	h := &hit{start: start, name: urlPasswordName}
	return h.when(isLiteral(string(c.text[start:c.pos]), true))
}

func passUser(c *cursor) {
	// The user may be a known value that has been hidden already.
	if c.accept(markerPrefix) {
		c.span(dotted, maxNameLength)
		c.accept("]")
	}
	c.span(urlUser, maxUserinfo)
}

// matchDSNPassword starts at the colon of user:password@tcp(host), which is how
// Go programs name a MySQL server.
func matchDSNPassword(c *cursor, before []byte) *hit {
	if !c.accept(":") || bytes.HasSuffix(before, []byte(markerPrefix[:len(markerPrefix)-1])) {
		return nil
	}
	start := c.pos
	text := passText(c, dsnPassword, maxDSNPassword)
	for _, network := range dsnNetworks {
		if size := bytes.Index(text, []byte(network)); size >= 0 {
			return passURLPassword(c, start, size)
		}
	}
	return nil
}

// nextDSN returns the first colon from pos at which matchDSNPassword may match
// or want more text, or else the end. Such a password has its anchor after it,
// and colons are too common to try them all.
func nextDSN(text []byte, pos int) int {
	colonBefore := func(end int) int {
		from := max(pos, end-2*maxDSNPassword)
		if i := bytes.LastIndexByte(text[from:end], ':'); i >= 0 {
			return from + i
		}
		return len(text)
	}
	for c := (cursor{text: text, pos: pos}); ; c.pos++ {
		i := bytes.IndexByte(text[c.pos:], '@')
		if i < 0 {
			return colonBefore(len(text))
		}
		if c.pos += i; c.sees(dsnNetworks...) && colonBefore(c.pos) < len(text) {
			return colonBefore(c.pos)
		}
	}
}
