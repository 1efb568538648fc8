package forget

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"earshot/internal/hub/store"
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
		return done, record.Refuse(record.ErrInvalid, "the value is under %d bytes, so scrubbing it would shred ordinary text; forget the records that hold it instead", redact.MinLength)
	}
	e.Secrets.Add(scrubbed, value)
	c := newCleaner(value)
	tables, err := tablesOf(e.DB.Read(ctx), e.DB.Shared())
	// A step that is under way can store the value behind a pass, so the last one finds nothing.
	for pass, found := 0, 1; err == nil && found > 0; pass++ {
		if pass == maxPasses {
			return done, record.Refuse(record.ErrConflict, "the value keeps being stored again; stop the job or Worker that has it, and scrub once more")
		}
		if err = e.DB.Write(ctx, interrupt); err == nil {
			found, err = e.scrubOnce(ctx, tables, c)
		}
		if done.Rows += found; found > 0 && err == nil {
			// Providers refuse a conversation whose history was edited.
			err = e.DB.Write(ctx, func(tx *store.Tx) error {
				return cmp.Or(interrupt(tx), tx.Exec(`UPDATE agents SET conversation = '' WHERE conversation <> ''`))
			})
		}
	}
	if err != nil {
		return done, err
	}
	return done, e.DB.Scour(ctx)
}

func (e *Eraser) scrubOnce(ctx context.Context, tables []table, c cleaner) (rows int, err error) {
	for _, t := range tables {
		found, err := e.scrubTable(ctx, t, c)
		if rows += found; err != nil {
			return rows, err
		}
	}
	sealed, err := e.scrubSealed(ctx, c)
	if rows += sealed; err != nil {
		return rows, err
	}
	found, err := e.scrubOutput(ctx, c)
	return rows + found, err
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

// clean puts a marker for the value, and for a start of it where a text was cut short.
func (c cleaner) clean(data []byte) []byte {
	data, _ = c.scrubber.Bytes(data)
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
		if rest == "" || strings.HasPrefix(rest, "…") || rest == "\n[…" {
			data, end = bytes.Join([][]byte{data[:at], c.marker, data[end:]}, nil), at+len(c.marker)
		}
		at = end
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

// scrubOutput masks the value in jobs' output, whose offsets runners and cursors
// rely on. The value may lie across any number of stored pieces.
func (e *Eraser) scrubOutput(ctx context.Context, c cleaner) (rows int, err error) {
	type piece struct {
		job   string
		start int64
		data  []byte
	}
	scan := func(row store.Row) (p piece, err error) {
		err = row.Scan(&p.job, &p.start, &p.data)
		return p, err
	}
	// No encoding takes more than six bytes for one.
	overlap := 6 * len(c.value)
	var window []piece
	for last := (piece{}); ; {
		page, err := store.All(e.DB.Read(ctx), scan, `SELECT job_id, start, data FROM job_output WHERE (job_id, start) > ($1, $2)
			ORDER BY job_id, start LIMIT 16`, last.job, last.start)
		if len(page) == 0 || err != nil {
			return rows, err
		}
		for _, last = range page {
			keep := len(window)
			for size := 0; keep > 0 && size < overlap && window[keep-1].job == last.job; keep-- {
				size += len(window[keep-1].data)
			}
			window = append(window[keep:], last)
			var joined []byte
			for _, p := range window {
				joined = append(joined, p.data...)
			}
			masked := c.mask(joined)
			for i, p := range window {
				if window[i].data, masked = masked[:len(p.data)], masked[len(p.data):]; bytes.Equal(p.data, window[i].data) {
					continue
				}
				if err := e.DB.Exec(ctx, `UPDATE job_output SET data = $3 WHERE job_id = $1 AND start = $2`, p.job, p.start, window[i].data); err != nil {
					return rows, err
				}
				rows++
			}
		}
	}
}
