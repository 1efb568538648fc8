package digest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"sync"

	"earshot/internal/record"
)

const (
	// longLine is the most bytes of a line that are read closely.
	longLine = 4096
	// shownLine is the most bytes of a line in the excerpt of a long log.
	shownLine = 400
	// actionsStamp is the length of a GitHub Actions timestamp, up to its "Z".
	actionsStamp = len("2006-01-02T15:04:05.0000000")
	gap          = " … "
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// eachLine calls visit for every line of log, with long lines shortened.
func eachLine(log io.Reader, visit func(raw string)) error {
	r := readers.Get().(*bufio.Reader)
	r.Reset(log)
	defer func() {
		r.Reset(nil)
		readers.Put(r)
	}()
	for {
		piece, err := r.ReadSlice('\n')
		if len(piece) > longLine {
			var long outline
			for long.add(piece); errors.Is(err, bufio.ErrBufferFull); long.add(piece) {
				piece, err = r.ReadSlice('\n')
			}
			visit(long.String())
		} else if len(piece) > 0 {
			visit(string(bytes.TrimRight(piece, "\r\n")))
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// An outline is what is kept of a long line: its two ends, and the first
// error between them.
type outline struct {
	head, middle, tail []byte
	cut                bool
}

func (o *outline) add(piece []byte) {
	piece = bytes.TrimRight(piece, "\r\n")
	// Only a frame with some text in it overwrites the progress before it.
	if frames := piece[:max(len(piece)-shownLine, 0)]; bytes.ContainsRune(frames, '\r') {
		*o, piece = outline{}, piece[bytes.LastIndexByte(frames, '\r')+1:]
	}
	room := min(longLine/2-len(o.head), len(piece))
	o.head = append(o.head, piece[:room]...)
	o.tail = append(o.tail, piece[room:]...)
	if extra := len(o.tail) - longLine/2; extra > 0 {
		if i := firstErrorWord(o.tail[:extra+shownLine]); i >= 0 && i < extra && o.middle == nil {
			o.middle = append([]byte(gap), o.tail[max(i-shownLine/4, 0):i+shownLine]...)
		}
		o.tail, o.cut = append(o.tail[:0], o.tail[extra:]...), true
	}
}

func (o *outline) String() string {
	if !o.cut {
		return string(o.head) + string(o.tail)
	}
	return string(o.head) + string(o.middle) + gap + string(o.tail)
}

// firstErrorWord finds where a long text starts to speak of an error, or returns -1.
func firstErrorWord(text []byte) int {
	for _, word := range []string{"Error:", "error:", "ERROR", "Exception", "FAIL", "panic:", "fatal:", `"error"`, "failed"} {
		if i := bytes.Index(text, []byte(word)); i >= 0 {
			return i
		}
	}
	return -1
}

// shorten fits text in limit bytes. It keeps the start, and then the first
// error or else the end.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head := limit * 2 / 3
	if i := firstErrorWord([]byte(text)); i > head-limit/4 {
		head = limit / 4
		if from := max(i-limit/8, head); len(text)-from > limit-head {
			rest := record.Tail(text, len(text)-from)
			return record.Head(text, head) + gap + record.Head(rest, limit-head-2*len(gap)) + "…"
		}
	}
	return record.Head(text, head) + gap + record.Tail(text, limit-head-len(gap))
}

// trimJobAndStep drops the two columns that "gh run view --log" puts before
// each timestamp.
func trimJobAndStep(raw string) string {
	_, rest, _ := strings.Cut(raw, "\t")
	_, rest, _ = strings.Cut(rest, "\t")
	rest = strings.TrimPrefix(rest, "\uFEFF")
	if len(rest) > actionsStamp && hasPrefix(rest[actionsStamp:], "Z ") && trimTimestamp(rest) != rest {
		return rest
	}
	return raw
}

// unwrapEvent returns what an event of "go test -json" printed. Other lines
// come back as they are.
func unwrapEvent(text string) string {
	if !strings.HasPrefix(text, `{"Time":"`) && !strings.HasPrefix(text, `{"ImportPath":"`) || !strings.Contains(text, `,"Action":"`) {
		return text
	}
	_, quoted, ok := strings.Cut(text, `,"Output":`)
	if !ok {
		return ""
	}
	var output string
	if json.NewDecoder(strings.NewReader(quoted)).Decode(&output) != nil {
		return text
	}
	return Clean(output)
}
