package forget

import "earshot/internal/hub/store"

// stepsFrom erases the steps that a query selects, and all that follow
// in their conversations: a model may have repeated anything that it was shown.
func (s *sweep) stepsFrom(query string, args ...any) {
	if s.err != nil {
		return
	}
	type start struct {
		agent, conversation string
		seq                 int64
	}
	var starts []start
	starts, s.err = store.All(s.tx, func(row store.Row) (at start, err error) {
		err = row.Scan(&at.agent, &at.conversation, &at.seq)
		return at, err
	}, `SELECT agent_id, conversation_id, MIN(seq) FROM steps WHERE id IN (`+query+`) AND NOT forgotten GROUP BY agent_id, conversation_id`, args...)
	for _, at := range starts {
		steps := s.ids(`UPDATE steps SET forgotten = TRUE, concluded = TRUE, opening = '', input = '', answer = ''
			WHERE conversation_id = $1 AND seq >= $2 AND NOT forgotten RETURNING id`, at.conversation, at.seq)
		s.done.Steps += len(steps)
		s.exec(`UPDATE agents SET conversation = '' WHERE id = $1 AND conversation = $2`, at.agent, at.conversation)
		// An erased call no longer waits for its command, whose end must then come as an event.
		s.exec(`UPDATE jobs SET awaited = FALSE WHERE worker_id = $1 AND ended IS NULL`, at.agent)
		for _, step := range steps {
			calls := s.ids(`UPDATE calls SET forgotten = TRUE, done = TRUE, result = '', full_result = '' WHERE step_id = $1 RETURNING id`, step)
			for _, id := range append(calls, step) {
				s.unrecap(id)
			}
		}
	}
}

// unrecap erases the copies of a step or a call: in what recall answered, and in
// the opening after a spill. The steps after such an opening stay. Every opening
// recaps the conversation before, so following them would erase all later history.
func (s *sweep) unrecap(id string) {
	for _, step := range s.ids(`SELECT s.id FROM shown JOIN steps s ON s.id = shown.step_id WHERE shown.record_id = $1 AND NOT s.forgotten`, id) {
		named := "%" + id + "%"
		s.exec(`UPDATE steps SET opening = $3 WHERE id = $1 AND opening LIKE $2`, step, named, gone)
		s.exec(`UPDATE agents SET conversation = '' WHERE (id, conversation) = (SELECT agent_id, conversation_id FROM steps WHERE id = $1)`, step)
		// A result of recall begins with the ID.
		s.stepsFrom(`SELECT step_id FROM calls WHERE step_id = $1 AND result LIKE $2`, step, id+"%")
	}
}
