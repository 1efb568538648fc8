package jobs

import (
	"io"
	"regexp"
	"strconv"
	"sync"
	"unicode/utf8"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// MaxOutputPage is the most bytes of output in one page.
const MaxOutputPage = 256 << 10

// ReadOutput returns up to limit bytes of a job's output from a cursor on, in
// whole characters.
func ReadOutput(r store.Reader, job record.Job, cursor string, limit int) (record.Output, error) {
	start, err := store.ParseCursor(cursor)
	if err != nil {
		return record.Output{}, err
	}
	if start > job.Output {
		return record.Output{}, record.Refuse(record.ErrInvalid, "cursor %d lies past the %d bytes of output; pass a next_cursor as it was given", start, job.Output)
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

// Plain makes output fit to show: without colours, or anything else that could
// drive a terminal.
func Plain(text string) string { return record.Printable(terminalStyles().ReplaceAllString(text, "")) }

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
// read in large pieces.
func Log(r store.Reader, job record.Job) *io.SectionReader {
	return io.NewSectionReader(storedOutput{r, job.ID}, 0, job.Output)
}

type storedOutput struct {
	r     store.Reader
	jobID string
}

func (o storedOutput) ReadAt(p []byte, offset int64) (n int, err error) {
	err = store.Each(o.r, func(row store.Row) error {
		var start int64
		var data []byte
		if err := row.Scan(&start, &data); err != nil {
			return err
		}
		if skip := offset + int64(n) - start; skip >= 0 && skip < int64(len(data)) {
			n += copy(p[n:], data[skip:])
		}
		return nil
	}, `SELECT start, data FROM job_output WHERE job_id = $1 AND start < $3
		AND start >= (SELECT MAX(start) FROM job_output WHERE job_id = $1 AND start <= $2) ORDER BY start`,
		o.jobID, offset, offset+int64(len(p)))
	if err == nil && n < len(p) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

// advance stores what is new of a job. Output is taken only at the very offset
// that is stored, so a piece that comes twice is kept once.
func advance(tx *store.Tx, state link.JobState, offset int64, data []byte) error {
	if state.Outside {
		if err := NoteOutside(tx, state.ID); err != nil {
			return err
		}
	}
	status := state.Status
	if state.Reason == record.ReasonCancelled && state.Output == 0 {
		// It may never have started.
		return end(tx, state)
	} else if status.Ended() {
		status = record.JobRunning
	}
	current, err := tx.Changed(`UPDATE jobs SET status = $2, progress = $3, output_size = output_size + $5,
			started = CASE WHEN $2 = 'running' THEN COALESCE(started, now_ms()) END,
			spec = CASE WHEN $2 = 'running' THEN '' ELSE spec END
		WHERE id = $1 AND ended IS NULL AND output_size = $4`,
		state.ID, status, tx.Redact(progressOf(state)), offset, len(data))
	if err != nil || !current {
		return err
	}
	if len(data) > 0 {
		if err := tx.Exec(`INSERT INTO job_output (job_id, start, data) VALUES ($1, $2, $3)`, state.ID, offset, data); err != nil {
			return err
		}
	}
	if state.Status.Ended() && offset+int64(len(data)) >= state.Output {
		return end(tx, state)
	}
	if state.Question != nil && offset+int64(len(data)) >= state.Output {
		if err := tellOfQuestion(tx, state.ID, *state.Question); err != nil {
			return err
		}
	}
	return announce(tx, state.ID)
}
