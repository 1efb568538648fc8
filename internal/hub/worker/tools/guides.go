package tools

import (
	"context"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/link"
)

// addGuides has a result followed by those guides that the conversation has not been shown.
func (s *Set) addGuides(ctx context.Context, call *agent.Call, guides []link.Guide) error {
	if len(guides) == 0 {
		return nil
	}
	told, err := call.Told(s.DB.Read(ctx))
	if err != nil {
		return err
	}
	guides = slices.DeleteFunc(guides, func(g link.Guide) bool { return told(g.Path) })
	if slices.ContainsFunc(guides, func(g link.Guide) bool { return g.Changed }) {
		if err := s.refreshMark(ctx, call); err != nil {
			return err
		}
	}
	for _, g := range guides {
		call.Aside.Keys = append(call.Aside.Keys, g.Path)
	}
	if text := s.Present(guides, "The project's own guidance for this part of it; follow it.", call.Room/2); text != "" {
		call.Aside.Text = "\n\n[Earshot: what follows is no part of the result, and is shown once.]\n" + text
	}
	return nil
}

// refreshMark comes before a changed file is presented: a job that still runs may have written it after reading outside content.
func (s *Set) refreshMark(ctx context.Context, call *agent.Call) error {
	live, err := jobs.LiveOf(s.DB.Read(ctx), s.Worker.ID)
	if err == nil && len(live) > 0 {
		err = s.fetchMark(ctx, call, live)
	}
	if err != nil {
		return err
	}
	s.Worker.Outside, err = crew.Marked(s.DB.Read(ctx), s.Worker.ID)
	return err
}
