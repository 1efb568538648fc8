package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A prompt is a step that is yet to be asked.
type prompt struct {
	conversation window.Conversation
	// frozen is set for a conversation that begins with this step.
	frozen *frozen
	step   window.Step
	batch  batch
}

// frozen is what a conversation fixes at its start.
type frozen struct{ model, tools, fingerprint string }

func freeze(brief Brief) (window.Conversation, frozen, error) {
	c := window.Conversation{ID: record.ConversationPrefix.New(), System: brief.System}
	for _, tool := range brief.Tools {
		c.Tools = append(c.Tools, tool.Tool)
	}
	tools, err := json.Marshal(c.Tools)
	return c, frozen{brief.Model.Name, string(tools), store.Fingerprint(brief.Model.Name, brief.Model.Format, c.System, string(tools))}, err
}

// compose extends the agent's conversation with what is new, or spills.
func (h *holder) compose(ctx context.Context, brief Brief) (prompt, error) {
	r := h.db.Read(ctx)
	fresh, frozen, err := freeze(brief)
	if err != nil {
		return prompt{}, err
	}
	room, err := h.room(r, brief, fresh)
	if err != nil {
		return prompt{}, err
	}
	current := fresh
	current.ID = h.conversation
	if current.Steps, err = h.history(r, frozen); err != nil {
		return prompt{}, err
	}
	if len(current.Steps) > 0 {
		p, err := h.extend(r, current, brief.Style, room)
		if err != nil || p.conversation.Size(p.step) <= h.budget(brief) {
			return p, err
		}
	}
	p, err := h.extend(r, fresh, brief.Style, room)
	if err != nil {
		return p, err
	}
	p.frozen = &frozen
	p.step.Opening, err = h.opening(r, room)
	return p, err
}

// A transcript is the steps of a conversation that have been read so far.
type transcript struct {
	conversation, fingerprint string
	steps                     []window.Step
}

// history returns the steps of the agent's conversation, or none if anything
// frozen has changed. A conversation is only appended to, so a Router, which a
// person waits for, reads just the steps that are new.
func (h *holder) history(r store.Reader, f frozen) ([]window.Step, error) {
	known, last := transcript{conversation: h.conversation, fingerprint: f.fingerprint}, ""
	if kept, ok := h.transcripts.Load(h.ID); ok {
		if kept := kept.(transcript); kept.conversation == known.conversation && kept.fingerprint == known.fingerprint && len(kept.steps) > 0 {
			known, last = kept, kept.steps[len(kept.steps)-1].ID
		}
	}
	added, err := loadSteps(r, `s.conversation_id = (SELECT id FROM conversations WHERE id = $1 AND frozen = $2)
		AND s.seq > COALESCE((SELECT seq FROM steps WHERE id = $3), 0)`, h.conversation, f.fingerprint, last)
	if err == nil {
		err = h.unseal(r, added)
	}
	if slices.ContainsFunc(added, isSealed) {
		return nil, err // a provider would refuse a history that differs from what it wrote
	}
	known.steps = slices.Concat(known.steps, added)
	// A holder that was overtaken may have read its successor's step half done.
	if err == nil && h.Role == mailbox.RouterRole && !slices.ContainsFunc(added, hasOpenCall) {
		h.transcripts.Store(h.ID, known)
	}
	return known.steps, err
}

func hasOpenCall(step window.Step) bool {
	return slices.ContainsFunc(step.Calls, func(call window.Call) bool { return !call.Done })
}

func (h *holder) extend(r store.Reader, c window.Conversation, style window.Style, room window.Room) (prompt, error) {
	h.noticed = c.Shows(markNotice)
	due, err := h.noticeDue(r)
	if err != nil {
		return prompt{}, err
	}
	notice := ""
	if due {
		notice, h.noticed = markNotice+"\n\n", true
	}
	b, err := h.takeBatch(r, c, style, room.Batch()-window.Tokens(notice+h.nudge))
	input := strings.TrimSpace(notice + strings.TrimSpace(b.text+"\n\n"+h.nudge))
	return prompt{conversation: c, batch: b, step: window.Step{ID: record.StepPrefix.New(), Input: input}}, err
}

func (h *holder) opening(r store.Reader, room window.Room) (string, error) {
	sections, err := h.role.Opening(r, h.Agent)
	if err != nil {
		return "", err
	}
	latest, err := h.recap(r)
	return window.Opening(sections, latest, room.Opening()), err
}

// budget is the configured one, unless this model has refused a smaller request.
func (h *holder) budget(brief Brief) int {
	if h.learntModel == brief.Model.Name {
		return min(brief.Budget, cmp.Or(h.learntBudget, brief.Budget))
	}
	return brief.Budget
}

// room is what the budget leaves for events and results, in estimated tokens.
func (h *holder) room(r store.Reader, brief Brief, c window.Conversation) (window.Room, error) {
	fixed := c.Fixed()
	if brief.Budget < fixed+window.MinRoom {
		return 0, &model.Error{Fault: model.Setup, Message: fmt.Sprintf(
			"the %s's prompt and tools leave no room in its budget of %d tokens; set context_tokens to at least %d", h.Role, brief.Budget, fixed+2*window.MinRoom)}
	}
	var last window.Step
	err := store.Each(r, func(row store.Row) error { return row.Scan(&last.Estimate, &last.Usage.Prompt) },
		`SELECT estimated_tokens, prompt_tokens FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT 1`, h.ID)
	return window.Room(max(int(float64(h.budget(brief))/last.Density())-fixed, window.MinRoom)), err
}
