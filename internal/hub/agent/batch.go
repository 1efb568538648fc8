package agent

import (
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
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
}

// singly says that the agent is taking one entry at a time, to find a culprit.
func (h *holder) singly() bool { return h.singlyUntil > h.readSeq }

// takeBatch renders as much of the mailbox as fits, in order of arrival.
func (h *holder) takeBatch(r store.Reader, c window.Conversation, style window.Style, tokens int) (batch, error) {
	b := batch{upTo: h.lastSeq}
	if h.lastSeq == h.readSeq {
		return b, nil
	}
	limit := maxBatch
	if h.singly() {
		limit = 1
	}
	entries, err := h.unread(r, limit+1)
	if err != nil {
		return b, err
	}
	items, err := h.items(r, entries[:min(len(entries), limit)], c)
	if err != nil {
		return b, err
	}
	news, taken := window.Batch(items, style, tokens*4/5)
	b.exposes = slices.ContainsFunc(entries[:taken], exposes)
	if b.waking = taken; taken < len(entries) {
		b.upTo = entries[taken].Position - 1
	}
	if taken > 0 && !slices.ContainsFunc(entries[:taken], func(e mailbox.Entry) bool { return e.ThreadID != entries[0].ThreadID }) {
		b.threadID = entries[0].ThreadID
	}
	folds, threads, err := h.folds(r, b.upTo)
	b.text = strings.TrimSpace(window.Folds(folds, threads, tokens-window.Tokens(news)) + "\n\n" + news)
	return b, err
}

func (h *holder) unread(r store.Reader, limit int) ([]mailbox.Entry, error) {
	return store.All(r, mailbox.ScanEntry, mailbox.EntryQuery+`WHERE m.agent_id = $1 AND m.pending AND m.seq > $2 AND m.seq <= $3
		ORDER BY m.seq LIMIT $4`, h.ID, h.readSeq, h.lastSeq, limit)
}

func (h *holder) items(r store.Reader, entries []mailbox.Entry, c window.Conversation) ([]window.Item, error) {
	items := make([]window.Item, len(entries))
	threads := map[string]record.Thread{}
	for i, e := range entries {
		thread, seen := threads[e.ThreadID]
		items[i] = window.Item{Trigger: e.Trigger, Thread: thread, Note: e.Note}
		if seen || e.Kind.FromJob() {
			continue
		}
		var err error
		if items[i].Thread, err = store.Thread(r, e.ThreadID); err != nil {
			return nil, err
		}
		threads[e.ThreadID] = items[i].Thread
		if items[i].Before, err = h.before(r, e.Trigger, c); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// before returns the few messages that led up to t and that c has not shown.
func (h *holder) before(r store.Reader, t record.Trigger, c window.Conversation) ([]record.Trigger, error) {
	if h.singly() || t.Seq == 1 {
		return nil, nil
	}
	earlier, err := store.All(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.thread_id = $1 AND t.seq < $2 AND t.seq >= $3 AND NOT t.outside AND NOT t.forgotten
			AND t.kind NOT IN ('job_done', 'job_failed', 'job_timed_out') AND (t.gate <> 'store' OR t.kind IN ('reply', 'report'))
			AND NOT EXISTS (SELECT 1 FROM decisions d WHERE d.trigger_id = t.id AND d.action = $4)
		ORDER BY t.seq DESC LIMIT $5`, t.ThreadID, t.Seq, t.Seq-leadUpReach, record.SetAside, leadUp)
	slices.Reverse(earlier)
	return slices.DeleteFunc(earlier, func(e record.Trigger) bool { return c.Shows(e.ID) }), err
}

// folds groups the entries that only tell by Thread, most recent first, and
// counts the Threads. However long the backlog, it costs one query.
func (h *holder) folds(r store.Reader, upTo int64) (folds []window.Fold, threads int, err error) {
	folds, err = store.All(r, func(row store.Row) (f window.Fold, err error) {
		f.Latest, err = store.ScanTrigger(store.Prefixed(row, &threads, &f.Count, &f.Note))
		return f, err
	}, `SELECT g.threads, g.events, m.note, `+store.TriggerColumns+` FROM (
			SELECT COUNT(*) OVER () AS threads, COUNT(*) AS events, MAX(seq) AS latest FROM mailbox
			WHERE agent_id = $1 AND seq > $2 AND seq <= $3 AND NOT wake GROUP BY thread_id ORDER BY latest DESC LIMIT $4
		) g JOIN mailbox m ON m.agent_id = $1 AND m.seq = g.latest JOIN triggers t ON t.id = m.trigger_id
		ORDER BY g.latest DESC`, h.ID, h.readSeq, upTo, maxFolds)
	if h.singly() {
		// One of them might be the culprit.
		folds = nil
	}
	return folds, threads, err
}
