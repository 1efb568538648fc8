package jobs

import (
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

// MaxOutputPage is the most bytes of output in one page.
const MaxOutputPage = 256 << 10

// ReadOutput returns up to limit bytes of a job's output from a cursor on, in
// whole characters. Of a job that has shrunk, any cursor before the end gives what is left.
func ReadOutput(r store.Reader, job record.Job, cursor string, limit int) (record.Output, error) {
	start, err := store.ParseCursor(cursor)
	if err != nil {
		return record.Output{}, err
	}
	if start > job.Output {
		return record.Output{}, record.Invalid("cursor %d lies past the %d bytes of output; pass a next_cursor as it was given",
			start, job.Output)
	}
	if job.Shrunk != nil && start < job.Output {
		return record.Output{Text: record.Head(remains(job), limit), NextCursor: strconv.FormatInt(job.Output, 10)}, nil
	}
	data := make([]byte, min(int64(max(limit, utf8.UTFMax)), job.Output-start))
	if _, err := Log(r, job).ReadAt(data, start); err != nil && len(data) > 0 {
		return record.Output{}, err
	}
	more := start+int64(len(data)) < job.Output
	if more || !job.Status.Ended() {
		data = wholeCharacters(data)
	}
	return record.Output{Text: record.Storable(string(data)), NextCursor: strconv.FormatInt(start+int64(len(data)), 10), HasMore: more}, nil
}

var terminalStyles = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`) })

// Plain makes output fit to show: without colours, binary data, or anything
// that could drive a terminal.
func Plain(text string) string {
	return record.Printable(terminalStyles().ReplaceAllString(sniff.Masked(text), ""))
}

// wholeCharacters leaves a character that is cut short for the next page.
func wholeCharacters(data []byte) []byte {
	for i := len(data) - 1; i >= max(len(data)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(data[i]) {
			if !utf8.FullRune(data[i:]) {
				return data[:i]
			}
			break
		}
	}
	return data
}

// Log returns a job's output so far, byte for byte. Each read is a query, so
// read in large pieces. Of a job that has shrunk it is a line that says so and the
// digest, so go by its Size and not by the job's.
func Log(r store.Reader, job record.Job) *io.SectionReader {
	if job.Shrunk != nil {
		left := strings.NewReader(remains(job))
		return io.NewSectionReader(left, 0, left.Size())
	}
	return io.NewSectionReader(storedOutput{r, job.ID}, 0, job.Output)
}

type storedOutput struct {
	r     store.Reader
	jobID string
}

func (o storedOutput) ReadAt(p []byte, offset int64) (n int, err error) {
	pieces, err := piecesOf(o.r, o.jobID, offset, offset+int64(len(p)))
	if err != nil {
		return 0, err
	}
	for _, each := range pieces {
		if skip := offset + int64(n) - each.start; skip >= 0 && skip < int64(len(each.text)) {
			n += copy(p[n:], each.text[skip:])
		}
	}
	if n < len(p) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
