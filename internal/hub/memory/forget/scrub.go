package forget

import (
	"bytes"
	"context"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/record"
	"earshot/internal/redact"
)

const (
	// scrubbed is the name in the marker that takes a value's place.
	scrubbed = "scrubbed"
	// maxPasses bounds the chase of a value that agents are still copying.
	maxPasses = 4
)

// A Scrubbing says what scrubbing did.
type Scrubbing struct {
	Rows int `json:"rows" doc:"How many stored rows held the value."`
}

// Scrub takes a value out of everything that is stored, whoever may see it, in
// all the encodings that redaction knows. The records stay.
func (e *Eraser) Scrub(ctx context.Context, value string) (done Scrubbing, err error) {
	if len(value) < redact.MinLength {
		return done, record.Invalid("the value is under %d bytes, so scrubbing it would shred ordinary text; "+
			"forget the records that hold it instead", redact.MinLength)
	}
	e.Secrets.Add(scrubbed, value)
	c := newCleaner(value)
	tables, err := tablesOf(e.DB.Read(ctx), e.DB.Shared())
	if err != nil {
		return done, err
	}
	// A step that is under way can store the value behind a pass, so the last one finds nothing.
	for range maxPasses {
		found, err := e.scrubOnce(ctx, tables, c)
		if done.Rows += found; err != nil {
			return done, err
		}
		if found == 0 {
			return done, e.DB.Scour(ctx)
		}
		// Providers refuse a conversation whose history was edited.
		if err := e.DB.Write(ctx, mailbox.RestartAll); err != nil {
			return done, err
		}
	}
	return done, record.Conflict("the value keeps being stored again; stop the job or Worker that has it, and scrub once more")
}

func (e *Eraser) scrubOnce(ctx context.Context, tables []table, c cleaner) (rows int, err error) {
	if err := e.DB.Write(ctx, mailbox.InterruptAll); err != nil {
		return 0, err
	}
	// Output goes first, as a job that shrinks meanwhile gets a digest of it. No encoding takes more than six bytes for one.
	if rows, err = jobs.MaskOutput(ctx, e.DB, 6*len(c.value), c.mask, e.Index.Erase); err != nil {
		return rows, err
	}
	for _, t := range tables {
		found, err := e.scrubTable(ctx, t, c)
		if rows += found; err != nil {
			return rows, err
		}
	}
	sealed, err := agent.DropOriginals(ctx, e.DB, func(original string) bool { return c.cleaned(original) != nil })
	return rows + sealed, err
}

// A cleaner finds one value.
type cleaner struct {
	value    string
	scrubber *redact.Scrubber
	marker   []byte
}

func newCleaner(value string) cleaner {
	scrubber := redact.New(redact.Secret{Name: scrubbed, Value: value}).KnownOnly()
	return cleaner{value, scrubber, []byte("[redacted:" + scrubbed + "]")}
}

// clean puts a marker for the value, and for a start or an end of it where a text was cut.
func (c cleaner) clean(data []byte) []byte {
	data, _ = c.scrubber.Bytes(data)
	return c.cleanEnds(c.cleanStarts(data))
}

func (c cleaner) cleanStarts(data []byte) []byte {
	start := []byte(c.value[:redact.MinLength])
	for at := 0; ; {
		found := bytes.Index(data[at:], start)
		if found < 0 {
			return data
		}
		at += found
		end := at
		for end < len(data) && end-at < len(c.value) && data[end] == c.value[end-at] {
			end++
		}
		rest := string(data[end:min(end+len("\n[…"), len(data))])
		if rest == "" || strings.HasPrefix(rest, "…") || strings.HasPrefix(rest, " …") || rest == "\n[…" {
			data, end = bytes.Join([][]byte{data[:at], c.marker, data[end:]}, nil), at+len(c.marker)
		}
		at = end
	}
}

// cleanEnds is for digests and excerpts, which leave out the middle of a long text.
func (c cleaner) cleanEnds(data []byte) []byte {
	last := []byte(c.value[len(c.value)-redact.MinLength:])
	for limit := len(data); ; {
		found := bytes.LastIndex(data[:limit], last)
		if found < 0 {
			return data
		}
		start, end := found, found+len(last)
		for start > 0 && end-start < len(c.value) && data[start-1] == c.value[len(c.value)-1-(end-start)] {
			start--
		}
		if bytes.HasSuffix(bytes.TrimRight(data[:start], " ]\n"), []byte("…")) {
			data = bytes.Join([][]byte{data[:start], c.marker, data[end:]}, nil)
		}
		limit = start
	}
}

// mask is [cleaner.clean] that keeps every offset, by writing stars.
func (c cleaner) mask(data []byte) []byte {
	clean, found := c.scrubber.Bytes(data)
	if len(found) == 0 {
		return data
	}
	masked := bytes.Repeat([]byte("*"), len(data))
	kept := bytes.Split(clean, c.marker)
	at := copy(masked, kept[0])
	for i, piece := range kept[1:] {
		at = min(at+redact.MinLength, len(data))
		if i == len(kept)-2 {
			at = max(len(data)-len(piece), 0)
		} else {
			at += max(bytes.Index(data[at:], piece), 0)
		}
		at += copy(masked[at:], piece)
	}
	return masked
}
