package search

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/record"
)

const (
	// passageBytes is the most in one passage, unless a single word is longer.
	passageBytes = 240
	// readBytes is large because each read of a job's output is a query.
	readBytes = 256 << 10
)

// A passage is a line, or a part of a long one.
type passage struct {
	text string
	line int
}

// eachPassage visits a text or a log until visit returns false. It passes over what a quick test, if there is one, does not want.
func eachPassage(log *io.SectionReader, wants func(text string) bool, visit func(passage) bool) error {
	reader := bufio.NewReaderSize(io.NewSectionReader(log, 0, log.Size()), int(min(log.Size()+1, readBytes)))
	if wants == nil {
		wants = func(string) bool { return true }
	}
	var carried []byte
	for line := 1; ; {
		data, err := reader.ReadSlice('\n')
		full := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !full && !errors.Is(err, io.EOF) {
			return err
		}
		text := string(carried) + string(data)
		// A word at the end of a full buffer goes on in the next one.
		if carried = nil; full {
			carried = bytes.Clone(data[max(bytes.LastIndexAny(data, breaks)+1, len(data)-maxWord):])
			text = text[:len(text)-len(carried)]
		}
		// What a carriage return wrote over was printed too, and can be looked for.
		for part := range strings.SplitSeq(strings.TrimRight(text, "\r\n"), "\r") {
			if !wants(part) {
				continue
			}
			for part = digest.Clean(part); part != ""; {
				end := passageEnd(part)
				if wants(part[:end]) && !visit(passage{part[:end], line}) {
					return nil
				}
				part = part[end:]
			}
		}
		if err == nil {
			line++
		} else if !full {
			return nil
		}
	}
}

const breaks = " \t,;:\"/|="

// passageEnd cuts after a sentence if it can, and else after a word.
func passageEnd(text string) int {
	if len(text) <= passageBytes {
		return len(text)
	}
	head := record.Clip(text, passageBytes)
	for _, mark := range []string{". ", "? ", "! ", "。", "、", "，"} {
		if at := strings.LastIndex(head, mark); at > passageBytes/3 {
			return at + len(mark)
		}
	}
	if at := strings.LastIndexAny(head, breaks); at >= 0 {
		return at + 1
	}
	if at := strings.IndexAny(text, breaks); at >= 0 {
		return at + 1
	}
	return len(text)
}

func section(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}
