package digest

import (
	"bytes"
	"strings"
	"unicode"
	"unicode/utf8"
)

const esc = 0x1b

// Clean returns one line as a person would see it: without ANSI codes, leading
// timestamps, overwritten progress, control characters or invalid UTF-8.
func Clean(line string) string {
	line = trimTimestamp(strings.TrimPrefix(line, "\uFEFF"))
	// "gh run view --log" and "cat -v" spell the escape character out.
	line = strings.ReplaceAll(line, "^[[", "\x1b[")
	if !plain(line) {
		line = draw(line)
	}
	// A CI service stamps lines that the program has stamped already.
	return strings.TrimRight(trimTimestamp(line), " \t")
}

func plain(line string) bool {
	for i := range len(line) {
		if c := line[i]; c-' ' > '~'-' ' && c != '\t' {
			return false
		}
	}
	return true
}

// draw plays line as a terminal would and returns the last text that it showed.
func draw(line string) string {
	shown := make([]byte, 0, 256)
	rewound := false
	for line != "" {
		r, size := utf8.DecodeRuneInString(line)
		switch {
		case r == esc:
			size = escapeLength(line)
			switch line[1:size] {
			case "[G", "[0G", "[1G", "[2K":
				rewound = true
			}
		case r == '\r':
			rewound = true
		case r == '\b':
			_, last := utf8.DecodeLastRune(shown)
			shown = shown[:len(shown)-last]
		case r != '\t' && unicode.IsControl(r):
		case r >= utf8.RuneSelf && (r == '\uFEFF' || unicode.Is(unicode.Bidi_Control, r)):
		case r == utf8.RuneError && !rewound && bytes.HasSuffix(shown, []byte("\uFFFD")):
		default:
			if rewound {
				shown, rewound = shown[:0], false
			}
			shown = utf8.AppendRune(shown, r)
		}
		line = line[size:]
	}
	return string(shown)
}

// escapeLength measures the escape sequence that s starts with.
func escapeLength(s string) int {
	i := 1
	skip := func(low, high byte) {
		for i < len(s) && low <= s[i] && s[i] <= high {
			i++
		}
	}
	switch {
	case len(s) == 1:
	case s[1] == '[':
		i++
		skip(' ', '?')
	case strings.IndexByte("]P_^", s[1]) >= 0:
		// Titles and links run to a terminator. One without it hides nothing.
		end := strings.IndexAny(s[2:], "\a\x1b")
		return 2 + max(end, 0)
	default:
		skip(' ', '/')
	}
	if i < len(s) && '0' <= s[i] && s[i] <= '~' {
		i++
	}
	return i
}

// trimTimestamp drops a leading "2026-01-02T15:04:05.000Z ", "2026/01/02
// 15:04:05 " or "[15:04:05] ". A time with nothing after it is output, and stays.
func trimTimestamp(line string) string {
	rest, bracketed := strings.CutPrefix(line, "[")
	if len(rest) > 11 && isDigit(rest[0]) && (rest[4] == '-' || rest[4] == '/') && rest[7] == rest[4] {
		rest = rest[11:]
	}
	if len(rest) < 9 || rest[2] != ':' || rest[5] != ':' || !isDigit(rest[0]) || !isDigit(rest[7]) {
		return line
	}
	i := 8
	for i < len(rest) && (isDigit(rest[i]) || strings.IndexByte(".,Z+-:", rest[i]) >= 0) {
		i++
	}
	end := " "
	if bracketed {
		end = "] "
	}
	rest, ok := strings.CutPrefix(rest[i:], end)
	if !ok {
		return line
	}
	// GitLab follows its stamp with a stream number, such as "01O ".
	if len(rest) >= 4 && rest[0] == '0' && isDigit(rest[1]) && (rest[2] == 'O' || rest[2] == 'E') && (rest[3] == ' ' || rest[3] == '+') {
		return rest[4:]
	}
	return rest
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
