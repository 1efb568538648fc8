package forget

import (
	"errors"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/earlier"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
	"earshot/internal/record"
)

// A sweep is one write's erasing.
type sweep struct {
	tx    *store.Tx
	index *search.Index
	done  *Erasure
}

// eraseSome erases a record or, of a long Thread, the first Triggers, and reports whether there is more to do.
func (s sweep) eraseSome(id string) (more bool, err error) {
	some, err := store.Column[string](s.tx, `SELECT id FROM triggers WHERE thread_id = $1 AND NOT forgotten ORDER BY seq LIMIT $2`,
		id, perWrite)
	if err != nil {
		return false, err
	}
	if more = len(some) == perWrite; !more {
		some = []string{id}
	}
	if err := store.ForEach(some, s.erase); err != nil {
		return false, err
	}
	// No index leads from a record to its entries in the queues, so those are emptied once
	// for a whole write. A step that is under way may show what was just erased.
	return more, errors.Join(mailbox.DropForgotten(s.tx), outbox.DropForgotten(s.tx), mailbox.InterruptAll(s.tx))
}

// eraseFound erases the records that a query selects.
func (s sweep) eraseFound(query string, args ...any) error {
	ids, err := store.Column[string](s.tx, query, args...)
	if err != nil {
		return err
	}
	return store.ForEach(ids, s.erase)
}

// erase empties a record and whatever code copied from it.
func (s sweep) erase(id string) error {
	if first, err := s.empty(id); err != nil || !first {
		return err
	}
	s.done.Records++
	if err := errors.Join(s.eraseViews(id), schedule.Forget(s.tx, id), s.eraseFound(watch.From, id)); err != nil {
		return err
	}
	// A Note says again what it cites, and a post in a place what it repeats.
	err := s.eraseFound(`SELECT id FROM attachments WHERE record_id = $1
		UNION ALL SELECT n.id FROM links l JOIN notes n ON n.id = l.from_id WHERE l.to_id = $1 AND l.relation = $2
		UNION ALL SELECT from_id FROM links WHERE to_id = $1 AND relation = $3`, id, store.Cites, store.Repeats)
	if err != nil {
		return err
	}
	related, err := store.Column[string](s.tx, `SELECT record_id FROM attachments WHERE id = $1
		UNION ALL SELECT from_id FROM links WHERE to_id = $1 AND relation IN ($2, $3, $4) LIMIT $5`,
		id, store.Answers, store.Cites, store.Given, maxRelated)
	for _, other := range related {
		if len(s.done.Related) < maxRelated && !slices.Contains(s.done.Related, other) {
			s.done.Related = append(s.done.Related, other)
		}
	}
	return err
}

// empty reports false for a record that was erased before. Each kind marks its row first, so none is visited twice.
func (s sweep) empty(id string) (first bool, err error) {
	switch {
	case record.TriggerPrefix.Names(id):
		return s.trigger(id)
	case record.ThreadPrefix.Names(id):
		return s.thread(id)
	case record.WorkerPrefix.Names(id):
		return s.worker(id)
	case record.JobPrefix.Names(id):
		return s.job(id)
	case record.NotePrefix.Names(id):
		return notes.Forget(s.tx, id)
	case record.WatchPrefix.Names(id):
		return watch.Forget(s.tx, id)
	case record.AttachmentPrefix.Names(id):
		return s.attachment(id)
	}
	return true, nil // a step or a call goes with the views of it
}

// eraseViews takes what a record said out of the index and out of every window.
func (s sweep) eraseViews(id string) error {
	return errors.Join(s.index.Erase(s.tx, id), earlier.Forget(s.tx, id), agent.ForgetSteps(s.tx, id, &s.done.Steps))
}

func (s sweep) trigger(id string) (bool, error) {
	t, err := store.Trigger(s.tx, id)
	if err != nil || t.Forgotten {
		return false, err
	}
	if err := store.ForgetTrigger(s.tx, t); err != nil {
		return false, err
	}
	workers, err := crew.ForgetTasks(s.tx, id)
	if err != nil {
		return false, err
	}
	return true, errors.Join(store.ForEach(workers, s.eraseViews), s.retitle(t), s.unquote(t), s.eraseRequests(id))
}

// retitle erases a Thread's title if the Trigger gave it.
func (s sweep) retitle(t record.Trigger) error {
	thread, err := store.Thread(s.tx, t.ThreadID)
	title := strings.TrimSuffix(thread.Title, "…")
	// A topic's name is its key, which the sender chose apart from any message.
	if err != nil || title == "" || strings.HasSuffix(thread.Key, ":"+title) || thread.Key == title {
		return err
	}
	opened := t.Seq == 1 && (strings.Contains(t.Summary+"\n"+t.Text, title) || strings.HasSuffix(thread.Title, ": "+t.Summary))
	if thread.Title != t.Summary && !opened {
		return nil
	}
	thread.Title = store.Gone
	return errors.Join(store.UpdateThread(s.tx, thread), store.Announce(s.tx, thread.ID, thread.ID, thread.PrivateTo), s.eraseViews(thread.ID))
}

// minQuote is the shortest text that is looked for. One such as "yes" is in others by chance.
const minQuote = 12

// unquote takes a Trigger's text and summary out of what Earshot wrote about it.
func (s sweep) unquote(t record.Trigger) error {
	others, err := store.All(s.tx, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.id IN (SELECT from_id FROM links WHERE to_id = $1) AND t.source IN ($2, $3) AND NOT t.forgotten`,
		t.ID, outbox.Source, watch.Source)
	if err != nil {
		return err
	}
	return store.ForEach(others, func(other record.Trigger) error {
		before, err := store.Text(s.tx, other)
		text := before
		for _, quoted := range []string{strings.TrimSpace(t.Text), t.Summary, t.Headline()} {
			if len(quoted) >= minQuote {
				text = strings.ReplaceAll(text, quoted, store.Gone)
			}
		}
		if err != nil || text == before {
			return err
		}
		return errors.Join(s.retitle(other), store.RewriteTrigger(s.tx, other, text), s.eraseViews(other.ID))
	})
}

func (s sweep) thread(id string) (bool, error) {
	t, err := store.Thread(s.tx, id)
	if err != nil || t.Forgotten {
		return false, err
	}
	if err := errors.Join(store.ForgetThread(s.tx, t), crew.ForgetFollowers(s.tx, id)); err != nil {
		return false, err
	}
	return true, s.eraseFound(`SELECT id FROM workers WHERE thread_id = $1 UNION ALL SELECT id FROM jobs WHERE thread_id = $1
		UNION ALL SELECT id FROM triggers WHERE thread_id = $1 AND NOT forgotten`, id)
}

func (s sweep) worker(id string) (bool, error) {
	w, err := crew.Get(s.tx, id)
	if err != nil || w.Forgotten {
		return false, err
	}
	if err := crew.Forget(s.tx, w); err != nil {
		return false, err
	}
	err = s.eraseFound(`SELECT id FROM jobs WHERE worker_id = $1 UNION ALL SELECT id FROM notes WHERE author = $1
		UNION ALL SELECT id FROM triggers WHERE thread_id = $2 AND author = $1 AND source = $3
		UNION ALL SELECT id FROM workers WHERE parent = $1`, id, w.ThreadID, outbox.Source)
	return true, errors.Join(err, s.eraseRequests(id))
}

func (s sweep) job(id string) (bool, error) {
	if first, err := jobs.Forget(s.tx, id); err != nil || !first {
		return false, err
	}
	return true, errors.Join(s.eraseFound(`SELECT from_id FROM links WHERE to_id = $1 AND relation = $2`, id, store.Ends), s.eraseRequests(id))
}

// eraseRequests erases what was asked approval for on behalf of a record, and what Earshot wrote about that.
func (s sweep) eraseRequests(id string) error {
	notices, err := approvals.Forget(s.tx, id)
	if err != nil {
		return err
	}
	return store.ForEach(notices, s.erase)
}
