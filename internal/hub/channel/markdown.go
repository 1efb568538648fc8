package channel

import (
	"strings"
	"unicode/utf8"

	"earshot/internal/record"
)

// Split cuts Markdown into parts of at most limit bytes, which is within the
// limit however a service counts characters. It cuts between paragraphs where
// it can, then between lines, then between words. A code block that fits in a
// part is never cut; a longer one is closed, and opened again in the next part.
// Blank text has no parts.
func Split(text string, limit int) []string {
	limit = max(limit, utf8.UTFMax)
	var parts []string
	var part strings.Builder
	flush := func() {
		if strings.TrimSpace(part.String()) != "" {
			parts = append(parts, strings.Trim(part.String(), "\r\n"))
		}
		part.Reset()
	}
	for _, block := range blocks(text) {
		for _, piece := range block.pieces(limit) {
			if part.Len()+len(strings.TrimRight(piece, "\n")) > limit {
				flush()
			}
			part.WriteString(piece)
		}
	}
	flush()
	return parts
}

// A block is a paragraph or, if it has a fence, a code block.
type block struct{ text, fence string }

func blocks(text string) []block {
	var found []block
	var fence string
	start, at := 0, 0
	end := func(at int) {
		if at > start {
			found = append(found, block{text[start:at], fence})
		}
		start, fence = at, ""
	}
	for line := range strings.Lines(text) {
		bare, marks := strings.TrimSpace(line), fenceOf(line)
		switch {
		case fence != "":
			if closes(line, fence) {
				end(at + len(line))
			}
		case marks != "":
			end(at)
			fence = marks
		case bare == "":
			end(at + len(line))
		}
		at += len(line)
	}
	end(at)
	return found
}

// fenceOf returns the run of backticks or tildes that makes line a code fence.
func fenceOf(line string) string {
	line = strings.TrimSpace(line)
	if !strings.HasPrefix(line, "```") && !strings.HasPrefix(line, "~~~") {
		return ""
	}
	rest := strings.TrimLeft(line, line[:1])
	if line[0] == '`' && strings.Contains(rest, "`") {
		return ""
	}
	return line[:len(line)-len(rest)]
}

// closes reports whether line ends a code block: a fence with no words after it.
func closes(line, fence string) bool {
	marks := fenceOf(line)
	return marks == strings.TrimSpace(line) && strings.HasPrefix(marks, fence)
}

// pieces returns the block in stretches that each fit a part.
func (b block) pieces(limit int) []string {
	if len(strings.TrimRight(b.text, "\n")) <= limit {
		return []string{b.text}
	}
	opening, code, _ := strings.Cut(b.text, "\n")
	closing := opening[:strings.Index(opening, b.fence)] + b.fence
	room := limit - len(opening) - len(closing) - 2
	if b.fence == "" || room < limit/2+utf8.UTFMax {
		return cut(b.text, limit)
	}
	code = strings.TrimRight(code, "\r\n")
	if last := strings.LastIndexByte(code, '\n'); closes(code[last+1:], b.fence) {
		code = code[:last+1]
	}
	pieces := cut(code, room)
	for i, piece := range pieces {
		pieces[i] = opening + "\n" + strings.TrimSuffix(piece, "\n") + "\n" + closing + "\n"
	}
	return pieces
}

// cut divides text after a line, or failing that a word, or a character.
func cut(text string, limit int) []string {
	var pieces []string
	for len(text) > limit {
		head := record.Head(text, limit)
		if head == "" { // not UTF-8
			head = text[:limit]
		}
		for _, gap := range []byte{'\n', ' '} {
			if i := strings.LastIndexByte(head, gap); i > 0 {
				head = head[:i+1]
				break
			}
		}
		pieces, text = append(pieces, head), text[len(head):]
	}
	return append(pieces, text)
}
