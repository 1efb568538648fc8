package console

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// listLength is how many rows a page of a long list has.
	listLength = 40
	// entryText is how much of its text a Trigger shows among others.
	entryText = 3000
)

// An entry is a Trigger, and what became of it.
type entry struct {
	record.Trigger
	// Ours is set on what Earshot said, and Cut when Text is only a start.
	Ours, Cut bool
	Decisions []record.Decision
	// Given has the Workers that got it with no decision of the Router's.
	Given, Cites []string
	// Unsent says why a reply has not reached its channel.
	Unsent string
}

// Spoken reports whether someone said it, as opposed to a machine's news.
func (e entry) Spoken() bool {
	return !e.Forgotten && slices.Contains([]record.Kind{record.KindMessage, record.KindReply, record.KindReport, record.KindNotice}, e.Kind)
}

// Minor reports whether it is a machine's news that woke nobody.
func (e entry) Minor() bool { return !e.Spoken() && !e.Ours && e.Gate != record.Wake }

func entryOf(v *visit, t record.Trigger, textLimit int) (e entry, err error) {
	e = entry{Trigger: t, Ours: t.Source == outbox.Source}
	e.Text = record.Head(t.Text, textLimit)
	e.Cut = int64(len(e.Text)) < t.TextSize
	if e.Decisions, err = mailbox.Decisions(v.r, t.ID); err != nil {
		return e, err
	}
	if e.Ours {
		if e.Cites, err = store.Linked(v.r, t.ID, store.Cites); err != nil || t.ReplyTo.Channel == "" {
			return e, err
		}
		e.Unsent, err = store.Optional[string](v.r, `SELECT error FROM outbox
			WHERE thread_id = $1 AND created BETWEEN $3 AND $3 + 60000 AND record_id = $2 AND state IN ('pending', 'failed')`,
			t.ThreadID, t.ID, t.Time.UnixMilli())
	} else if len(e.Decisions) == 0 && t.Gate == record.Wake {
		e.Given, err = store.Column[string](v.r, `SELECT w.id FROM links l JOIN workers w ON w.id = l.from_id
			WHERE l.to_id = $1 AND l.relation = $2 AND w.private_to IN ('', $3) LIMIT 5`, t.ID, store.Given, v.viewer)
	}
	return e, err
}

// A conversation is a part of a Thread, oldest first.
type conversation struct {
	ThreadID string
	Entries  []entry
	// Earlier is the position to ask for what came before; zero at the start.
	Earlier int64
}

func (c *conversation) load(v *visit, before int64, length int) error {
	triggers, err := store.All(v.r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.thread_id = $1 AND t.seq < $2 ORDER BY t.seq DESC LIMIT $3`, c.ThreadID, before, length)
	if err != nil {
		return err
	}
	for _, t := range slices.Backward(triggers) {
		e, err := entryOf(v, t, entryText)
		if err != nil {
			return err
		}
		c.Entries = append(c.Entries, e)
	}
	if len(c.Entries) > 0 && c.Entries[0].Seq > 1 {
		c.Earlier = c.Entries[0].Seq
	}
	return nil
}

func threadPage(v *visit, id string) (_ view, err error) {
	page := struct {
		record.Thread
		Timeline conversation
		// Later is the position to ask for what came after; zero at the end.
		Later int64
		Graph graph
	}{Timeline: conversation{ThreadID: id}}
	if page.Thread, err = store.Thread(v.r, id); err != nil {
		return view{}, err
	}
	before := v.number("before", math.MaxInt64)
	if before <= page.Triggers {
		page.Later = before + listLength
	}
	if err := page.Timeline.load(v, before, listLength); err != nil {
		return view{}, err
	}
	var waking []record.Link
	for _, e := range slices.Backward(page.Timeline.Entries) {
		if e.Gate == record.Wake && !e.Ours {
			waking = append(waking, record.Link{ID: e.ID, Relation: string(e.Kind), Summary: e.Summary})
		}
	}
	page.Graph, err = graphOf(v, id, waking...)
	return view{Template: "thread", Title: page.Title, Section: "threads", Page: page}, err
}

type listedThread struct {
	record.Thread
	Latest string
	seq    int64
}

// threadsOf selects the latest Threads of one audience, by the index for it.
func threadsOf(audience string) string {
	return `SELECT * FROM (SELECT * FROM threads WHERE private_to = ` + audience + ` AND NOT forgotten
		AND updated <= $2 AND (updated < $2 OR seq < $3) ORDER BY updated DESC, seq DESC LIMIT $4) latest`
}

func threadsPage(v *visit) (_ view, err error) {
	var page struct {
		Threads []listedThread
		Older   string
	}
	page.Threads, err = store.All(v.r, func(row store.Row) (t listedThread, err error) {
		t.Thread, err = store.ScanThread(store.Prefixed(row, &t.seq, &t.Latest))
		return t, err
	}, `SELECT h.seq, COALESCE((SELECT summary FROM triggers WHERE thread_id = h.id AND seq = h.last_seq), ''), `+store.ThreadColumns+`
		FROM (`+threadsOf(`''`)+` UNION ALL `+threadsOf(`$1`)+`) h ORDER BY h.updated DESC, h.seq DESC LIMIT $4`,
		v.viewer, v.number("updated", math.MaxInt64), v.number("before", math.MaxInt64), listLength+1)
	if len(page.Threads) > listLength {
		page.Threads = page.Threads[:listLength]
		last := page.Threads[listLength-1]
		page.Older = fmt.Sprintf("/ui/threads?updated=%d&before=%d", last.Updated.UnixMilli(), last.seq)
	}
	return view{Template: "threads", Title: "Threads", Section: "threads", Page: page}, err
}

func triggerPage(v *visit, id string) (view, error) {
	var page struct {
		entry
		Thread record.Thread
		// Around is the position to ask of its Thread, to see it among others.
		Around  int64
		Content textPage
		// ShownIn has the first model calls that saw its ID.
		ShownIn []string
		Graph   graph
	}
	t, err := store.Trigger(v.r, id)
	if err != nil {
		return view{}, err
	}
	page.Around = t.Seq + listLength/2
	if page.entry, err = entryOf(v, t, len(t.Text)); err != nil {
		return view{}, err
	}
	if page.Thread, err = store.Thread(v.r, t.ThreadID); err != nil {
		return view{}, err
	}
	page.ShownIn, err = store.Column[string](v.r, `SELECT s.id FROM shown h JOIN steps s ON s.id = h.step_id
		WHERE h.record_id = $1 AND NOT s.forgotten AND s.private_to IN ('', $2) ORDER BY s.created LIMIT 6`, id, v.viewer)
	if err != nil {
		return view{}, err
	}
	if t.Attached || page.Cut {
		body, err := store.Body(v.r, t)
		if err != nil {
			return view{}, err
		}
		atEnd := t.Kind == record.KindCIFailed && t.Shrunk == nil
		if page.Content, err = textPageOf(v, id, bytes.NewReader(body), int64(len(body)), atEnd); err != nil {
			return view{}, err
		}
	}
	page.Graph, err = graphOf(v, id)
	return view{Template: "trigger", Title: t.Summary, Section: "threads", Still: page.Content.Find != "", Page: page}, err
}
