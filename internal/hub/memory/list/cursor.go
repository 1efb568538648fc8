package list

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/hub/memory/period"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A position is a record's place in a list. It never changes, so no write can cause a gap or a repeat.
// A Thread or a Worker has only a seq.
type position struct {
	time, seq int64
	id        string
}

// top lies before every record.
var top = position{time: math.MaxInt64, seq: math.MaxInt64}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.time, other.time), cmp.Compare(p.seq, other.seq), cmp.Compare(p.id, other.id))
}

func newestFirst(items []Item) {
	slices.SortFunc(items, func(a, b Item) int { return b.at.compare(a.at) })
}

// A cursor is where a list goes on. It has the period, since "7d" or "today" may mean another by the next page.
type cursor struct {
	position
	period period.Period
	// section is the part of a digest.
	section string
	// check ties it to the other filters.
	check string
}

func checkOf(q Query) string {
	if q.what() == Digested {
		q.State, q.Kind = "", "" // They only choose sections, and the cursor names its own.
	}
	filters := strings.Join([]string{q.what(), word(q.State), word(q.Kind), word(q.Author), word(q.Repo), word(q.Place)}, "\n")
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(filters))>>16), 36)
}

// String is kept short, as a model has to copy it. Each field begins with a letter that says which it is.
func (c cursor) String() string {
	text := "c" + c.check
	if c.section != "" {
		text += "-d" + c.section
	}
	for i, number := range []int64{c.period.Since.UnixMilli(), c.period.Until.UnixMilli(), c.time, c.seq} {
		if number >= 0 && number < math.MaxInt64 {
			text += "-" + "sutn"[i:i+1] + strconv.FormatInt(number, 36)
		}
	}
	if c.id != "" {
		text += "-i" + c.id
	}
	return text
}

var cursorForm = lazy.Regexp(`^c(\w+)(?:-d([a-z]+))?(?:-s(\w+))?(?:-u(\w+))?(?:-t(\w+))?(?:-n(\w+))?(?:-i(\w+))?$`)

func parseCursor(q Query) (c cursor, _ error) {
	bad := record.Invalid("%q is not a cursor; pass one as it was given, or none to begin", record.Line(q.Cursor, 80))
	fields := cursorForm().FindStringSubmatch(strings.TrimSpace(q.Cursor))
	if fields == nil {
		return c, bad
	}
	since, until := time.Time{}.UnixMilli(), time.Time{}.UnixMilli()
	c.position = top
	for i, into := range []*int64{&since, &until, &c.time, &c.seq} {
		number, err := strconv.ParseInt(fields[i+3], 36, 64)
		if err == nil {
			*into = number
		} else if fields[i+3] != "" {
			return c, bad
		}
	}
	c.period = period.Period{Since: time.UnixMilli(since).UTC(), Until: time.UnixMilli(until).UTC()}
	if c.check, c.section, c.id = fields[1], fields[2], fields[7]; c.check != checkOf(q) {
		return c, record.Invalid("this cursor is from another list; repeat what, state, kind, author, repo and place as they were")
	}
	return c, nil
}
