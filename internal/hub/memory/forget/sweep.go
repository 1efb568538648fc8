package forget

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// gone stands where a text must not be empty.
const gone = "(forgotten)"

// A sweep is one write's erasing. After its first failure it does nothing more.
type sweep struct {
	tx    *store.Tx
	index *search.Index
	done  *Erasure
	err   error
}

func (s *sweep) fail(err error) { s.err = cmp.Or(s.err, err) }

func (s *sweep) changed(query string, args ...any) (changed bool) {
	if s.err == nil {
		changed, s.err = s.tx.Changed(query, args...)
	}
	return changed
}

func (s *sweep) exec(query string, args ...any) { s.changed(query, args...) }

func (s *sweep) ids(query string, args ...any) (ids []string) {
	if s.err == nil {
		ids, s.err = store.Column[string](s.tx, query, args...)
	}
	return ids
}

func (s *sweep) eraseAll(ids []string) {
	for _, id := range ids {
		s.erase(id)
	}
}

// erase empties a record and whatever code copied from it. Each kind marks its
// row first, so no record is visited twice.
func (s *sweep) erase(id string) {
	erased := false
	switch {
	case record.TriggerPrefix.Names(id):
		erased = s.trigger(id)
	case record.ThreadPrefix.Names(id):
		erased = s.thread(id)
	case record.WorkerPrefix.Names(id):
		erased = s.worker(id)
	case record.JobPrefix.Names(id):
		erased = s.job(id)
	case record.NotePrefix.Names(id):
		erased = s.changed(`UPDATE notes SET forgotten = TRUE, state = 'removed', text = '' WHERE id = $1 AND NOT forgotten`, id)
		// Word of it may be waiting for an agent's next step.
		s.exec(`UPDATE agents SET nudge = '', conversation = '' WHERE nudge LIKE $1`, "%"+id+"%")
	default:
		s.stepsFrom(`SELECT step_id FROM calls WHERE id = $1 UNION SELECT id FROM steps WHERE id = $1`, id)
		erased = true
	}
	if !erased {
		return
	}
	s.done.Records++
	s.unshow(id)
	s.exec(`UPDATE schedules SET next_at = 0, text = '' WHERE next_at > 0 AND $1 IN (origin, thread_id, worker_id)`, id)
	// A Note says again what it cites.
	s.eraseAll(s.ids(`SELECT n.id FROM links l JOIN notes n ON n.id = l.from_id WHERE l.to_id = $1 AND l.relation = $2`, id, store.Cites))
	for _, other := range s.ids(`SELECT from_id FROM links WHERE to_id = $1 AND relation IN ($2, $3, $4) LIMIT $5`,
		id, store.Answers, store.Cites, store.Given, maxRelated) {
		if len(s.done.Related) < maxRelated && !slices.Contains(s.done.Related, other) {
			s.done.Related = append(s.done.Related, other)
		}
	}
}

// unqueue empties the mailbox and outbox entries of all that is forgotten. No
// index leads to them from a record, so this runs once for a whole write.
func (s *sweep) unqueue() {
	s.exec(`UPDATE mailbox SET note = '', pending = FALSE WHERE (pending OR note <> '')
		AND EXISTS (SELECT 1 FROM triggers t WHERE t.id = mailbox.trigger_id AND t.forgotten)`)
	s.exec(`UPDATE outbox SET payload = '', error = '', address = '', state = CASE WHEN state = 'pending' THEN 'failed' ELSE state END
		WHERE (address <> '' OR state = 'pending') AND (EXISTS (SELECT 1 FROM triggers t WHERE t.id = outbox.record_id AND t.forgotten)
			OR EXISTS (SELECT 1 FROM jobs j WHERE j.id = outbox.record_id AND j.forgotten))`)
}

// unshow takes what a record said out of the index and out of every window.
func (s *sweep) unshow(id string) {
	if s.err == nil {
		s.err = s.index.Erase(s.tx, id)
	}
	s.stepsFrom(`SELECT step_id FROM shown WHERE record_id = $1`, id)
}

func (s *sweep) announce(id, threadID, privateTo string) {
	if s.err == nil {
		s.err = store.Announce(s.tx, id, threadID, privateTo)
	}
}

func (s *sweep) trigger(id string) bool {
	t, err := store.Trigger(s.tx, id)
	if s.fail(err); s.err != nil || t.Forgotten {
		return false
	}
	s.exec(`UPDATE triggers SET forgotten = TRUE, author = '', gate_reason = '', reply_channel = '', reply_to = '', url = '', commit_sha = '',
		text_size = 0, attached_size = 0, summary = '', text = '' WHERE id = $1`, id)
	s.exec(`DELETE FROM contents WHERE trigger_id = $1`, id)
	s.announce(id, t.ThreadID, t.PrivateTo)
	// The Router's decision may quote it, and so may the reply that the decision made.
	s.stepsFrom(`SELECT step_id FROM decisions WHERE trigger_id = $1 UNION
		SELECT d.step_id FROM links l JOIN decisions d ON d.trigger_id = l.to_id WHERE l.from_id = $1 AND l.relation = 'answers'`, id)
	for _, worker := range s.ids(`UPDATE workers SET task = $2 WHERE origin = $1 AND NOT forgotten RETURNING id`, id, gone) {
		s.unshowWorker(worker)
	}
	s.retitle(t)
	s.unquote(t)
	return true
}

// retitle erases a Thread's title if the Trigger gave it.
func (s *sweep) retitle(t record.Trigger) {
	thread, err := store.Thread(s.tx, t.ThreadID)
	title := strings.TrimSuffix(thread.Title, "…")
	// A topic's name is its key, which the sender chose apart from any message.
	if s.fail(err); title == "" || strings.HasSuffix(thread.Key, ":"+title) || thread.Key == title {
		return
	}
	if thread.Title == t.Summary || t.Seq == 1 && strings.Contains(t.Summary+"\n"+t.Text, title) {
		s.exec(`UPDATE threads SET title = $2 WHERE id = $1`, thread.ID, gone)
		s.announce(thread.ID, thread.ID, thread.PrivateTo)
		s.unshow(thread.ID)
	}
}

// unquote takes a Trigger's text and summary out of what Earshot wrote about it.
func (s *sweep) unquote(t record.Trigger) {
	for _, id := range s.ids(`SELECT DISTINCT t.id FROM links l JOIN triggers t ON t.id = l.from_id
		WHERE l.to_id = $1 AND t.source = 'earshot' AND NOT t.forgotten`, t.ID) {
		other, err := store.Trigger(s.tx, id)
		s.fail(err)
		before, err := store.Text(s.tx, other)
		s.fail(err)
		text := before
		for _, quoted := range []string{strings.TrimSpace(t.Text), t.Summary} {
			// Anything shorter, such as "yes", is in other texts by chance.
			if len(quoted) >= minQuote {
				text = strings.ReplaceAll(text, quoted, gone)
			}
		}
		if text == before {
			continue
		}
		head := record.Head(text, len(other.Text))
		s.exec(`UPDATE triggers SET text = $2, text_size = $3, summary = $4 WHERE id = $1`, id, head, len(text), record.Line(text, record.MaxSummary))
		s.exec(`DELETE FROM contents WHERE trigger_id = $1 AND part = 'text'`, id)
		if head != text {
			s.exec(`INSERT INTO contents (trigger_id, part, data) VALUES ($1, 'text', $2)`, id, []byte(text))
		}
		s.unshow(id)
	}
}

const minQuote = 12

// thread frees its keys, so that a later event begins a new Thread.
func (s *sweep) thread(id string) bool {
	private := s.ids(`UPDATE threads SET forgotten = TRUE, key = '', title = '', author = '', repo = '', branch = '', head = '', ref = '', owner = ''
		WHERE id = $1 AND NOT forgotten RETURNING private_to`, id)
	if len(private) == 0 {
		return false
	}
	s.eraseAll(s.ids(`SELECT id FROM workers WHERE thread_id = $1 UNION ALL SELECT id FROM jobs WHERE thread_id = $1
		UNION ALL SELECT id FROM triggers WHERE thread_id = $1 AND NOT forgotten`, id))
	s.exec(`DELETE FROM thread_keys WHERE thread_id = $1`, id)
	s.exec(`DELETE FROM past_heads WHERE thread_id = $1`, id)
	s.exec(`DELETE FROM follows WHERE thread_id = $1`, id)
	s.announce(id, id, private[0])
	return true
}

func (s *sweep) worker(id string) bool {
	private := s.ids(`UPDATE workers SET forgotten = TRUE, outcome = 'stopped', task = '', checkout = '', branch = '', reply_channel = '', reply_to = ''
		WHERE id = $1 AND NOT forgotten RETURNING private_to`, id)
	if len(private) == 0 {
		return false
	}
	s.fail(mailbox.Disable(s.tx, id))
	s.exec(`UPDATE threads SET owner = '' WHERE owner = $1`, id)
	s.exec(`UPDATE mailbox SET note = '', pending = FALSE WHERE agent_id = $1`, id)
	s.exec(`DELETE FROM worker_commits WHERE worker_id = $1`, id)
	s.eraseAll(s.ids(`SELECT id FROM jobs WHERE worker_id = $1 UNION ALL SELECT id FROM notes WHERE author = $1 UNION ALL
		SELECT t.id FROM workers w JOIN triggers t ON t.thread_id = w.thread_id WHERE w.id = $1 AND t.author = $1 AND t.source = 'earshot'`, id))
	s.unask(`worker_id`, id)
	s.unshowWorker(id)
	s.announce(id, "", private[0])
	return true
}

// unshowWorker reaches all of a Worker's own steps, since each had its task in view.
func (s *sweep) unshowWorker(id string) {
	s.stepsFrom(`SELECT id FROM steps WHERE agent_id = $1`, id)
	s.unshow(id)
}

func (s *sweep) job(id string) bool {
	private := s.ids(`UPDATE jobs SET forgotten = TRUE, command = '', spec = '', progress = '', summary = '', excerpt = '', callback_url = '', output_size = 0
		WHERE id = $1 AND NOT forgotten RETURNING private_to`, id)
	if len(private) == 0 {
		return false
	}
	s.exec(`DELETE FROM job_output WHERE job_id = $1`, id)
	s.eraseAll(s.ids(`SELECT from_id FROM links WHERE to_id = $1 AND relation = $2`, id, store.Ends))
	s.unask(`job_id`, id)
	s.announce(id, "", private[0])
	return true
}

// unask erases what a Worker or job asked approval for, and what Earshot wrote
// about that in its Thread and in the general conversation.
func (s *sweep) unask(column, id string) {
	for _, approval := range s.ids(`UPDATE approvals SET summary = $2 WHERE `+column+` = $1 AND summary <> $2 RETURNING id`, id, gone) {
		s.eraseAll(s.ids(`SELECT t.id FROM triggers t
			WHERE t.thread_id IN (SELECT thread_id FROM approvals WHERE id = $1 UNION SELECT thread_id FROM thread_keys WHERE key = $3)
				AND t.kind IN ('notice', 'approval') AND t.source = 'earshot' AND t.text LIKE $2`, approval, "%"+approval+"%", store.ChatKey))
	}
}
