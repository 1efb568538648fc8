package agent

import (
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	maxBatch = 40
	maxFolds = 12
	// leadUp is how many earlier messages come with a Trigger, out of the last leadUpReach.
	leadUp, leadUpReach = 3, 20
)

// A batch is the stretch of the mailbox that one step reads.
type batch struct {
	text string
	// waking counts its waking entries, and upTo is the cursor after it.
	waking int
	upTo   int64
	// threadID is set if all its waking entries share a Thread.
	threadID string
	// exposes says that it shows second-hand words.
	exposes bool
	// pictures are the IDs of those that its waking entries have.
	pictures []string
}

// takeBatch renders as much of the mailbox as fits, in order of arrival.
func (h *holder) takeBatch(r store.Reader, c window.Conversation, style window.Style, tokens int) (batch, error) {
	b := batch{upTo: h.LastSeq}
	if h.LastSeq == h.ReadSeq {
		return b, nil
	}
	limit := maxBatch
	if h.Singly() {
		limit = 1
	}
	entries, err := mailbox.Unread(r, h.Status, limit+1)
	if err != nil {
		return b, err
	}
	items, err := h.items(r, entries[:min(len(entries), limit)], c)
	if err != nil {
		return b, err
	}
	news, taken := window.Batch(items, style, tokens*4/5)
	for _, item := range items[:taken] {
		for _, a := range item.Files {
			if a.Kind == record.PictureFile && strings.Contains(news, a.ID) {
				b.pictures = append(b.pictures, a.ID)
			}
		}
	}
	b.exposes = slices.ContainsFunc(entries[:taken], exposes)
	if b.waking = taken; taken < len(entries) {
		b.upTo = entries[taken].Position - 1
	}
	if taken > 0 && !slices.ContainsFunc(entries[:taken], func(e mailbox.Entry) bool { return e.ThreadID != entries[0].ThreadID }) {
		b.threadID = entries[0].ThreadID
	}
	folds, threads, err := mailbox.Folds(r, h.Status, b.upTo, maxFolds)
	if h.Singly() {
		folds = nil // one of them might be the culprit
	}
	// One that led up to a waking Trigger has been shown with it.
	all := len(folds)
	folds = slices.DeleteFunc(folds, func(f window.Fold) bool {
		return f.Count == 1 && f.Note == "" && strings.Contains(news, window.Line(f.Latest))
	})
	threads -= all - len(folds)
	b.text = strings.TrimSpace(window.Folds(folds, threads, tokens-window.Tokens(news)) + "\n\n" + news)
	return b, err
}

func (h *holder) items(r store.Reader, entries []mailbox.Entry, c window.Conversation) ([]window.Item, error) {
	items := make([]window.Item, len(entries))
	threads := map[string]record.Thread{}
	for i, e := range entries {
		thread, seen := threads[e.ThreadID]
		items[i] = window.Item{Trigger: e.Trigger, Thread: thread, Note: e.Note}
		if e.Kind.FromJob() {
			continue
		}
		var err error
		if e.Kind.InTree() {
			if items[i].Trigger.Text, err = store.Text(r, e.Trigger); err != nil {
				return nil, err
			}
		}
		if items[i].Files, err = filesOf(r, e.Trigger); err != nil {
			return nil, err
		}
		if seen {
			continue
		}
		if items[i].Thread, err = store.Thread(r, e.ThreadID); err != nil {
			return nil, err
		}
		threads[e.ThreadID] = items[i].Thread
		if items[i].Before, err = h.before(r, e.Trigger, c); err != nil {
			return nil, err
		}
		for _, earlier := range items[i].Before {
			files, err := filesOf(r, earlier)
			if err != nil {
				return nil, err
			}
			items[i].FilesBefore = append(items[i].FilesBefore, files...)
		}
	}
	return items, nil
}

// filesOf leaves out those of a stranger, which an agent has to ask for.
func filesOf(r store.Reader, t record.Trigger) ([]record.Attachment, error) {
	if t.Outside || t.Source == outbox.Source {
		return nil, nil
	}
	return attach.Of(r, t.ID)
}

// before returns the few messages that led up to t and that c has not shown.
func (h *holder) before(r store.Reader, t record.Trigger, c window.Conversation) ([]record.Trigger, error) {
	if h.Singly() || t.Seq == 1 {
		return nil, nil
	}
	earlier, err := store.All(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.thread_id = $1 AND t.seq < $2 AND t.seq >= $3 AND NOT t.outside AND NOT t.forgotten
			AND t.kind NOT IN ('job_done', 'job_failed', 'job_timed_out') AND (t.gate <> 'store' OR t.kind IN ('reply', 'report'))
			AND `+mailbox.NotSetAside+` ORDER BY t.seq DESC LIMIT $4`, t.ThreadID, t.Seq, t.Seq-leadUpReach, leadUp)
	slices.Reverse(earlier)
	// A label or an assignment comes with the words that its item was opened with.
	described := t.Kind.IsRequest() && t.Kind != record.KindMessage
	return slices.DeleteFunc(earlier, func(e record.Trigger) bool {
		return c.Shows(e.ID) || described && strings.HasSuffix(string(e.Kind), "_opened")
	}), err
}
