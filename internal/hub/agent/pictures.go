package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Trigger or a call only says which pictures it has. The step that shows them
// chooses their size, since only then are the model and the room known. It stores
// that choice by ID, so every later request has the same bytes.

// A wish is for a picture to be shown, in the result of a call if one is named.
type wish struct{ id, call string }

// illustrate gives a prompt's step the pictures of its batch, and of the results that it answers.
func (h *holder) illustrate(r store.Reader, p *prompt, blind bool, room window.Room) error {
	wishes, err := store.All(r, store.Fields(func(w *wish) []any { return []any{&w.id, &w.call} }),
		`SELECT l.to_id, c.id FROM calls c JOIN links l ON l.from_id = c.id AND l.relation = $2
		WHERE c.step_id = (SELECT id FROM steps WHERE agent_id = $1 ORDER BY seq DESC LIMIT 1) AND NOT c.forgotten
		ORDER BY c.seq, l.seq`, h.ID, store.Shows)
	if err != nil {
		return err
	}
	for _, id := range p.batch.pictures {
		wishes = append(wishes, wish{id: id})
	}
	var offers []window.Offer
	var ids []string
	for _, w := range wishes {
		offer, err := h.offer(r, w)
		if err != nil && !record.Refused(err) {
			return err
		}
		if len(offer.Levels) > 0 && !slices.Contains(ids, w.id) {
			offers, ids = append(offers, offer), append(ids, w.id)
		}
	}
	if blind {
		p.step.Unseen(ids, window.NoVision)
		return nil
	}
	p.step.Pictures, ids = window.Fit(offers, room.Pictures(p.step.Input))
	p.step.Unseen(ids, window.NoRoom)
	return nil
}

func (h *holder) offer(r store.Reader, w wish) (window.Offer, error) {
	offer := window.Offer{ID: w.id}
	a, err := store.Visible(r, h.Viewer, record.AttachmentPrefix, w.id, attach.Get)
	if err != nil {
		return offer, err
	}
	views, err := attach.Views(r, w.id)
	for i, view := range views {
		if view.Level == len(offer.Levels) {
			offer.Levels = append(offer.Levels, nil)
		}
		offer.Levels[view.Level] = append(offer.Levels[view.Level], window.Picture{Call: w.call, Picture: model.Picture{
			ID: a.ID, View: i, Type: view.Type, Width: view.Width, Height: view.Height, Size: view.Size,
		}})
	}
	for _, level := range offer.Levels {
		for i, p := range level {
			level[i].Label = "Picture " + a.ID
			if len(level) > 1 {
				level[i].Label += fmt.Sprintf(" of %dx%d, part %d of %d, which overlap a little", a.Width, a.Height, i+1, len(level))
			} else if p.Width != a.Width || p.Height != a.Height {
				level[i].Label += fmt.Sprintf(", scaled from %dx%d to %dx%d", a.Width, a.Height, p.Width, p.Height)
			}
		}
	}
	return offer, err
}

// loadPictures gives a request's pictures their bytes.
func (h *holder) loadPictures(ctx context.Context, req model.Request) (err error) {
	for p := range req.Pictures() {
		if p.Data, err = attach.ViewData(ctx, h.DB, p.ID, p.View); errors.Is(err, attach.ErrNoView) {
			return &model.Error{Fault: model.StaleHistory, Message: p.ID + ": " + err.Error()}
		} else if err != nil {
			return err
		}
	}
	return nil
}

// earlierFiles is the section of an opening that keeps within reach what the agent was given, and the pictures that it saw lately.
func (h *holder) earlierFiles(r store.Reader, p prompt) (window.Section, error) {
	const most, reach = 12, 100
	section := window.Section{Title: "Earlier attachments; recall shows them"}
	stored, err := store.Column[string](r, `SELECT pictures FROM steps WHERE agent_id = $1 AND pictures <> '' AND NOT forgotten
		AND seq > (SELECT MAX(seq) FROM steps WHERE agent_id = $1) - $2 ORDER BY seq DESC LIMIT $3`, h.ID, reach, most)
	if err != nil {
		return section, err
	}
	given, err := store.Column[string](r, `SELECT a.id FROM links l JOIN attachments a ON a.record_id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 ORDER BY l.seq DESC, a.seq LIMIT $3`, h.ID, store.Given, most)
	if err != nil {
		return section, err
	}
	// A step has the IDs of calls too, and what this one shows has not left.
	present := p.step.Input + storedPictures(p.step)
	for _, id := range record.IDsIn(strings.Join(append(given, stored...), " ")) {
		if !record.AttachmentPrefix.Names(id) || strings.Contains(present, id) {
			continue
		}
		if a, err := store.Visible(r, h.Viewer, record.AttachmentPrefix, id, attach.Get); err == nil {
			section.Lines = append(section.Lines, window.FileLine(a))
		} else if !record.Refused(err) {
			return section, err
		}
	}
	return section, nil
}

// storedPictures is the column pictures of a step.
func storedPictures(step window.Step) string {
	if len(step.Pictures) == 0 {
		return ""
	}
	text, _ := json.Marshal(step.Pictures) // They have only strings and numbers.
	return string(text)
}
