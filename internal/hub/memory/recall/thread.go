package recall

import (
	"fmt"
	"strconv"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// How many Triggers one page looks at, without a pattern and with one.
const listRows, grepRows = 200, 5000

func openThread(r store.Reader, id string) (document, error) {
	t, err := store.Thread(r, id)
	heading := fmt.Sprintf("%s, %d Triggers, newest first", window.ThreadName(t), t.Triggers)
	if t.Repo != "" && !t.Outside {
		heading += "\n" + record.Line(t.Repo+" "+t.Branch+" "+t.Head, 200)
	}
	return document{heading: heading, content: listing{r, t}}, err
}

// A listing pages a Thread backwards. Its cursor is the position of the last
// Trigger that was shown, which no later append can shift.
type listing struct {
	r      store.Reader
	thread record.Thread
}

func (l listing) page(q Query, tokens int) (page, error) {
	before, err := store.ParseCursor(q.Cursor)
	if err != nil {
		return page{}, err
	}
	if q.Cursor == "" || before > l.thread.Triggers {
		before = l.thread.Triggers + 1
	}
	pattern, err := compile(q.Grep)
	if err != nil {
		return page{}, err
	}
	rows := listRows
	if q.Grep != "" {
		rows = grepRows
	}
	var lines []string
	full := false
	err = store.Each(l.r, func(row store.Row) error {
		t, err := store.ScanTrigger(row)
		if err != nil || full {
			return err
		}
		if q.Grep == "" || pattern.MatchString(window.Line(t)) || !t.Outside && pattern.MatchString(t.Text) {
			line := "- " + t.Time.Format("Mon Jan 2 15:04 ") + window.Line(t)
			if len(lines) == 0 {
				line = window.Head(line, tokens-1)
			}
			if tokens -= window.Tokens(line) + 1; tokens < 0 {
				full = true
				return nil
			}
			lines = append(lines, line)
		}
		before = t.Seq
		return nil
	}, `SELECT `+store.TriggerColumns+` FROM triggers t WHERE t.thread_id = $1 AND t.seq < $2 ORDER BY t.seq DESC LIMIT $3`,
		l.thread.ID, before, rows)
	if len(lines) == 0 && q.Grep != "" {
		lines = []string{noMatch}
	}
	return page{strings.Join(lines, "\n"), strconv.FormatInt(before, 10), before > 1}, err
}
