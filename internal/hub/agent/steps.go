package agent

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// record stores a step, its calls before any of them runs, and the new cursor.
func (h *holder) record(ctx context.Context, p prompt, got answer) (window.Step, error) {
	step := p.step
	step.Estimate = p.conversation.Estimate(step)
	step.Answer, step.Usage, step.Cut = got.Message, got.Usage, got.Cut
	for _, request := range got.Message.Calls {
		step.Calls = append(step.Calls, window.Call{ID: record.CallPrefix.New(), Request: request})
	}
	h.Conversation = p.conversation.ID
	return step, h.write(ctx, func(tx *store.Tx) error {
		if p.frozen != nil {
			// Only the first conversation with a fingerprint has the prompt and the tools.
			err := tx.Exec(`INSERT INTO conversations (id, agent_id, model, frozen, system, tools, created)
				SELECT $1, $2, $3, $4, CASE WHEN known THEN '' ELSE $5 END, CASE WHEN known THEN '' ELSE $6 END, now_ms()
				FROM (SELECT EXISTS (SELECT 1 FROM conversations WHERE frozen = $4 AND tools <> '') AS known) AS earlier`,
				p.conversation.ID, h.ID, p.frozen.model, p.frozen.fingerprint, p.conversation.System, p.frozen.tools)
			if err != nil {
				return err
			}
		}
		if err := h.insertStep(tx, step, p, got); err != nil {
			return err
		}
		if p.tellsMark {
			if err := markTold(tx, h.Conversation); err != nil {
				return err
			}
		}
		if err := p.clashes.Told(tx, h.ID); err != nil {
			return err
		}
		if p.batch.exposes {
			if err := Expose(tx, h.ID, step.ID); err != nil {
				return err
			}
		}
		return h.Advance(tx, h.Conversation, p.batch.upTo, p.notes)
	})
}

func (h *holder) insertStep(tx *store.Tx, step window.Step, p prompt, got answer) error {
	message, err := json.Marshal(step.Answer)
	if err != nil {
		return err
	}
	stored, err := tx.SealJSON(string(message))
	if err != nil {
		return err
	}
	var cost *float64
	if usd, known := got.model.Cost(step.Usage); known {
		cost = &usd
	}
	err = tx.Exec(`INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch, latency_ms,
			estimated_tokens, prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cost, cut, opening, input, answer,
			pictures)
		VALUES ($1, $2, (SELECT COALESCE(MAX(seq), 0) + 1 FROM steps WHERE agent_id = $2), $3, $4, now_ms(), $5, $6, $7,
			$8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)`,
		step.ID, h.ID, p.conversation.ID, h.Viewer, got.model.Name, p.batch.waking, got.latency.Milliseconds(),
		step.Estimate, step.Usage.Prompt, step.Usage.CacheRead, step.Usage.CacheWrite, step.Usage.Output, cost, step.Cut,
		step.Opening, step.Input, stored, storedPictures(step))
	if err != nil {
		return err
	}
	for i, call := range step.Calls {
		err := tx.Exec(`INSERT INTO calls (id, step_id, seq, private_to, name) VALUES ($1, $2, $3, $4, $5)`,
			call.ID, step.ID, i, h.Viewer, record.Line(call.Request.Name, 128))
		if err != nil {
			return err
		}
	}
	return markShown(tx, step.ID, step.Opening+"\n"+step.Input+"\n"+strings.Join(window.PictureIDs(step.Pictures), " "))
}

func markShown(tx *store.Tx, stepID, text string) error {
	return store.ForEach(record.IDsIn(text), func(id string) error {
		return tx.Exec(`INSERT INTO shown (record_id, step_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, id, stepID)
	})
}

func concludeStep(tx *store.Tx, id string) error {
	return tx.Exec(`UPDATE steps SET concluded = TRUE WHERE id = $1`, id)
}

const lastStepUnconcluded = `s.agent_id = $1 AND s.seq = (SELECT MAX(seq) FROM steps WHERE agent_id = $1) AND NOT s.concluded`

// unconcluded returns the step that an earlier holder left half done, if any.
func (h *holder) unconcluded(ctx context.Context) (window.Step, error) {
	steps, err := loadSteps(h.DB.Read(ctx), lastStepUnconcluded, h.ID)
	if err != nil || len(steps) == 0 {
		return window.Step{}, err
	}
	if err := h.unseal(h.DB.Read(ctx), steps); err != nil || !isSealed(steps[0]) {
		return steps[0], err
	}
	// Its calls are refused, so the end of a command that one began must come as an event.
	return steps[0], h.write(ctx, func(tx *store.Tx) error { return jobs.DetachAll(tx, h.ID) })
}

// LatestSteps returns an agent's last few steps, oldest first, but for those that it may no longer see.
func LatestSteps(r store.Reader, agentID string, count int) ([]window.Step, error) {
	return loadSteps(r, `s.agent_id = $1 AND s.seq > (SELECT COALESCE(MAX(seq), 0) FROM steps WHERE agent_id = $1) - $2
		AND s.private_to IN ('', (SELECT private_to FROM agents WHERE id = $1))`, agentID, count)
}

// Progress returns how many steps an agent has made, and how long ago its last was.
func Progress(r store.Reader, agentID string) (steps int64, since time.Duration, err error) {
	err = store.Scan(r, []any{&steps, &since},
		`SELECT seq, now_ms() - created FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT 1`, agentID)
	return steps, since * time.Millisecond, err
}

// Step returns one stored step, whoever may see it.
func Step(r store.Reader, id string) (window.Step, error) {
	steps, err := loadSteps(r, `s.id = $1`, id)
	if err != nil {
		return window.Step{}, err
	}
	if len(steps) == 0 {
		return window.Step{}, record.NotFound(id)
	}
	return steps[0], nil
}

// loadSteps returns the steps s that match a condition, oldest first.
func loadSteps(r store.Reader, where string, args ...any) ([]window.Step, error) {
	steps, err := store.All(r, scanStep, `SELECT s.id, s.opening, s.input, s.answer, s.cut, s.forgotten, s.estimated_tokens,
		s.prompt_tokens, s.cache_read_tokens, s.cache_write_tokens, s.output_tokens, s.pictures
		FROM steps s WHERE `+where+` ORDER BY s.seq`, args...)
	if err != nil || len(steps) == 0 {
		return nil, err
	}
	byID := make(map[string]*window.Step, len(steps))
	for i := range steps {
		byID[steps[i].ID] = &steps[i]
	}
	return steps, store.Each(r, func(row store.Row) error {
		var stepID string
		var call window.Call
		if err := row.Scan(&stepID, &call.ID, &call.Request.Name, &call.Done, &call.Result, &call.IsError, &call.Turn); err != nil {
			return err
		}
		if step := byID[stepID]; step != nil {
			// A forgotten step has lost its answer, and with it what was asked.
			if len(step.Calls) < len(step.Answer.Calls) {
				call.Request = step.Answer.Calls[len(step.Calls)]
			}
			step.Calls = append(step.Calls, call)
		}
		return nil
	}, `SELECT c.step_id, c.id, c.name, c.done, c.result, c.is_error, c.turn FROM steps s JOIN calls c ON c.step_id = s.id
		WHERE `+where+` ORDER BY s.seq, c.seq`, args...)
}

func scanStep(row store.Row) (window.Step, error) {
	var s window.Step
	var message, pictures []byte
	err := row.Scan(&s.ID, &s.Opening, &s.Input, &message, &s.Cut, &s.Forgotten, &s.Estimate,
		&s.Usage.Prompt, &s.Usage.CacheRead, &s.Usage.CacheWrite, &s.Usage.Output, &pictures)
	if err == nil && len(pictures) > 0 {
		err = json.Unmarshal(pictures, &s.Pictures)
	}
	if err != nil || len(message) == 0 {
		return s, err
	}
	s.Sealed = store.SealedIn(string(message))
	return s, json.Unmarshal(message, &s.Answer)
}
