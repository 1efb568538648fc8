package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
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
	// notes is the revision of the Notes that it shows, and tellsMark says that it has [markNotice].
	notes     int64
	tellsMark bool
	clashes   crew.Clashes
}

// maxNews is the most bytes of changed Notes that a conversation is told in one
// step. With more it spills, and its next opening has them.
const maxNews = 600

// frozen is what a conversation fixes at its start.
type frozen struct{ model, tools, fingerprint string }

func freeze(brief Brief) (window.Conversation, frozen, error) {
	c := brief.opens()
	c.ID = record.ConversationPrefix.New()
	tools, err := json.Marshal(c.Tools)
	fingerprint := store.Fingerprint(brief.Model.Name, brief.Model.Format, c.System, string(tools))
	return c, frozen{brief.Model.Name, string(tools), fingerprint}, err
}

// compose extends the agent's conversation with what is new, or spills.
func (h *holder) compose(ctx context.Context, brief Brief) (prompt, error) {
	r := h.DB.Read(ctx)
	fresh, frozen, err := freeze(brief)
	if err != nil {
		return prompt{}, err
	}
	room, err := h.room(r, brief, fresh)
	if err != nil {
		return prompt{}, err
	}
	current := fresh
	current.ID = h.Conversation
	if current.Steps, err = h.history(r, frozen); err != nil {
		return prompt{}, err
	}
	// The revision is read first, so a Note that changes meanwhile is shown twice, not never.
	revision, err := h.Notes.Revision(r)
	if err != nil {
		return prompt{}, err
	}
	if len(current.Steps) > 0 {
		p := prompt{conversation: current, notes: revision}
		news, err := h.Notes.Since(r, h.Viewer, h.NotesRevision)
		if err != nil {
			return p, err
		}
		if err := h.fill(r, &p, brief, room, news); err != nil {
			return p, err
		}
		if len(news) <= maxNews && current.Size(p.step) <= h.budget(brief) && current.Takes(p.step, brief.Model.Blind) {
			return p, nil
		}
	}
	p := prompt{conversation: fresh, frozen: &frozen, notes: revision}
	if err := h.fill(r, &p, brief, room, ""); err != nil {
		return p, err
	}
	err = h.open(r, &p, brief.Style, room)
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
	known, last := transcript{conversation: h.Conversation, fingerprint: f.fingerprint}, ""
	if kept, ok := h.transcripts.Load(h.ID); ok {
		kept := kept.(transcript)
		if kept.conversation == known.conversation && kept.fingerprint == known.fingerprint && len(kept.steps) > 0 {
			known, last = kept, kept.steps[len(kept.steps)-1].ID
		}
	}
	added, err := loadSteps(r, `s.conversation_id = (SELECT id FROM conversations WHERE id = $1 AND frozen = $2)
		AND s.seq > COALESCE((SELECT seq FROM steps WHERE id = $3), 0)`, h.Conversation, f.fingerprint, last)
	if err != nil {
		return nil, err
	}
	if err := h.unseal(r, added); err != nil || slices.ContainsFunc(added, isSealed) {
		return nil, err // a provider would refuse a history that differs from what it wrote
	}
	known.steps = slices.Concat(known.steps, added)
	// A holder that was overtaken may have read its successor's step half done.
	if !h.IsWorker() && !slices.ContainsFunc(added, hasOpenCall) {
		h.transcripts.Store(h.ID, known)
	}
	return known.steps, nil
}

func hasOpenCall(step window.Step) bool {
	return slices.ContainsFunc(step.Calls, func(call window.Call) bool { return !call.Done })
}

// fill gives a prompt its step: the mailbox's next batch, and what Earshot itself has to say.
func (h *holder) fill(r store.Reader, p *prompt, brief Brief, room window.Room, news string) (err error) {
	if p.tellsMark, err = markUntold(r, h.Agent, p.conversation.ID); err != nil {
		return err
	}
	before, after := "", strings.TrimSpace(h.Reminder+news)
	if p.tellsMark {
		before = markNotice + "\n\n"
	}
	if h.IsWorker() {
		if p.clashes, err = crew.UntoldClashes(r, h.ID, h.Viewer); err != nil {
			return err
		}
		before += p.clashes.Notice()
	}
	p.batch, err = h.takeBatch(r, p.conversation, brief.Style, room.Batch()-window.Tokens(before+after))
	if err != nil {
		return err
	}
	p.step = window.Step{ID: record.StepPrefix.New(), Input: strings.TrimSpace(before + strings.TrimSpace(p.batch.text+"\n\n"+after))}
	return h.illustrate(r, p, brief.Model.Blind, room)
}

// open gives the first step of a conversation its opening.
func (h *holder) open(r store.Reader, p *prompt, style window.Style, room window.Room) error {
	sections, err := h.role.Opening(r, h.Agent)
	if err != nil {
		return err
	}
	notes, err := h.Notes.Section(r, h.Viewer)
	if err != nil {
		return err
	}
	files, err := h.earlierFiles(r, *p)
	if err != nil {
		return err
	}
	was, err := h.past(r, *p, style, room)
	if err != nil {
		return err
	}
	notes.Needed = true
	sections = append(sections, notes, files)
	p.batch.exposes = p.batch.exposes || was.exposes
	if len(was.turn.Steps) == 0 {
		p.step.Opening = window.Opening(sections, was.earlier, room.Opening())
		return nil
	}
	input := p.conversation.Estimate(p.step) - p.conversation.Fixed()
	p.step.Opening = window.Reopening(sections, was.earlier, was.turn, room, input)
	return nil
}

// budget is the configured one, unless this model has refused a smaller request.
func (h *holder) budget(brief Brief) int {
	if h.LearntModel == brief.Model.Name {
		return min(brief.Budget, cmp.Or(h.LearntBudget, brief.Budget))
	}
	return brief.Budget
}

// room is what the budget leaves for events and results, in estimated tokens.
func (h *holder) room(r store.Reader, brief Brief, c window.Conversation) (window.Room, error) {
	fixed := c.Fixed()
	if brief.Budget < fixed+window.MinRoom {
		return 0, &model.Error{Fault: model.Setup, Message: fmt.Sprintf(
			"the %s's prompt and tools leave no room in its budget of %d tokens; set context_tokens to at least %d",
			h.Role, brief.Budget, fixed+2*window.MinRoom)}
	}
	var last window.Step
	err := store.Scan(r, []any{&last.Estimate, &last.Usage.Prompt},
		`SELECT estimated_tokens, prompt_tokens FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT 1`, h.ID)
	return window.Room(max(int(float64(h.budget(brief))/last.Density())-fixed, window.MinRoom)), err
}
