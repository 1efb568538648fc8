package recall

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

const (
	lineCursor = "line:"
	// readSize is large because each read of a job's output is a query.
	readSize = 256 << 10
)

// content is a text and perhaps a log. A cursor is an offset into the two of
// them, one after the other.
type content struct {
	text string
	log  *io.SectionReader
	// excerpt is the log's digest, where that is stored.
	excerpt string
	failed  bool
	// dropped is the size of a log of which only the digest is left. The digest
	// lies after it, so that no cursor into the one is taken for a place in the other.
	dropped int64
}

// A part is the text or the log, and the offset at which it begins.
type part struct {
	*io.SectionReader
	start int64
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

func (c content) parts() []part {
	parts := []part{{section(c.text), 0}}
	if c.log != nil {
		parts = append(parts, part{c.log, int64(len(c.text)) + c.dropped})
	}
	return parts
}

func (c content) last() part { return c.parts()[len(c.parts())-1] }

func (c content) size() int64 { return c.last().start + c.last().Size() }

func (c content) until(text string, next int64) page {
	return page{text, strconv.FormatInt(next, 10), next < c.size()}
}

func (c content) page(q Query, tokens int) (page, error) {
	offset, err := c.locate(q.Cursor)
	switch {
	case err != nil:
		return page{}, err
	case q.Grep != "":
		return c.grep(q.Grep, offset, tokens)
	case q.Cursor == "" && c.log != nil:
		return c.opening(tokens)
	}
	p := c.last()
	if offset < int64(len(c.text)) {
		p = c.parts()[0]
	}
	text, next, err := p.quote(max(offset, p.start), tokens)
	return c.until(text, next), err
}

// opening shows the start of the text, and then the log: whole if it fits, and
// else by its digest.
func (c content) opening(tokens int) (page, error) {
	text, next, err := c.parts()[0].quote(0, tokens/3)
	if err != nil {
		return page{}, err
	}
	log := c.last()
	if next == log.start {
		const label = "\nAttached:\n"
		whole, end, err := log.quote(next, tokens-window.Tokens(text+label)-1)
		if err != nil || end == c.size() {
			return c.until(text+label+whole, end), err
		}
	}
	if c.dropped > 0 {
		return c.openingOfShrunk(text, next, tokens)
	}
	excerpt := c.excerpt
	if excerpt == "" {
		d, err := digest.Read(log.from(log.start), c.failed)
		if err != nil {
			return page{}, err
		}
		excerpt = d.Excerpt
	}
	text += fmt.Sprintf("\nDigest of the attached %s (grep it, or use cursor \"line:N\"):\n", window.Size(log.Size()))
	return c.until(text+shorten(window.Quote(excerpt), tokens-window.Tokens(text)-1), next), nil
}

// openingOfShrunk goes on from the start of the text with as much of the digest as fits.
func (c content) openingOfShrunk(text string, next int64, tokens int) (page, error) {
	text += "\nDigest:\n"
	shown, end, err := c.last().quote(c.last().start, tokens-window.Tokens(text)-1)
	if next == int64(len(c.text)) {
		next = end
	}
	return c.until(text+shown, next), err
}

// shorten keeps whole lines from both ends of a quotation: a log's first error
// and its verdict.
func shorten(quoted string, tokens int) string {
	if window.Tokens(quoted) <= tokens {
		return quoted
	}
	const gap = "\n> …"
	tokens = max(tokens-window.Tokens(gap)-1, 0)
	head, tail := window.Head(quoted, tokens*2/3), window.Tail(quoted, tokens/3)
	if cut := strings.LastIndexByte(head, '\n'); cut > 0 {
		head = head[:cut]
	}
	if _, rest, found := strings.Cut(tail, "\n"); found {
		return head + gap + "\n" + rest
	}
	return head + gap
}

// locate returns the offset that a cursor names.
func (c content) locate(cursor string) (int64, error) {
	number, byLine := strings.CutPrefix(cursor, lineCursor)
	position, err := store.ParseCursor(number)
	if err != nil {
		return 0, err
	}
	if !byLine {
		if position > c.size() {
			return 0, record.Invalid("cursor %d lies past the end; pass a cursor as it was given", position)
		}
		return position, nil
	}
	if c.dropped > 0 {
		return c.last().start, nil
	}
	var found, lines int64 = -1, 0
	err = c.last().eachLine(func(l line) bool {
		if lines = l.number; lines >= position {
			found = l.offset
		}
		return found < 0
	})
	if err == nil && found < 0 {
		err = record.Invalid("there is no line %d; the last is %d", position, lines)
	}
	return found, err
}

// quote returns as much as fits from an offset on, and the offset after that.
func (p part) quote(offset int64, tokens int) (string, int64, error) {
	left := p.start + p.Size() - offset
	data := make([]byte, min(left, int64(max(tokens, 2))*4+4))
	if _, err := p.ReadAt(data, offset-p.start); err != nil && len(data) > 0 {
		return "", 0, err
	}
	raw := string(data)
	over := sort.Search(len(raw)+1, func(n int) bool { return window.Tokens(quote(record.Head(raw, n))) > tokens })
	if over <= len(raw) || int64(len(raw)) < left {
		// Four bytes always hold a character, so the cursor moves on.
		if fits := record.Clip(raw, max(min(over, len(raw))-1, 4)); fits != "" {
			raw = fits
		} else {
			raw = raw[:min(len(raw), 4)]
		}
		if cut := strings.LastIndexByte(raw, '\n'); cut > len(raw)/2 {
			raw = raw[:cut+1]
		}
	}
	return quote(raw), offset + int64(len(raw)), nil
}

// quote is [window.Quote] that keeps the indentation of the first line.
func quote(raw string) string {
	if raw == "" {
		return ""
	}
	return "> " + strings.TrimPrefix(window.Quote("."+record.Storable(sniff.Masked(raw))), "> .")
}

func (p part) from(offset int64) *bufio.Reader {
	offset -= p.start
	return bufio.NewReaderSize(io.NewSectionReader(p, offset, p.Size()-offset), int(min(p.Size()+1, readSize)))
}

// A line is one of a part's, or a piece of one that is longer than [readSize].
type line struct {
	number, offset int64
	text           []byte
}

func (p part) eachLine(visit func(line) bool) error {
	reader := p.from(p.start)
	for l := (line{number: 1, offset: p.start}); ; {
		var err error
		if l.text, err = reader.ReadSlice('\n'); len(l.text) > 0 && !visit(l) || errors.Is(err, io.EOF) {
			return nil
		}
		if l.offset += int64(len(l.text)); err == nil {
			l.number++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
