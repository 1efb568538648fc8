package tools

import (
	"context"
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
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
		if err := s.refreshMark(ctx); err != nil {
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

// refreshMark comes before a changed file is presented. The call that fetched it has
// marked the Worker if a process could have written it after reading outside content.
func (s *Set) refreshMark(ctx context.Context) (err error) {
	s.Worker.Outside, err = crew.Marked(s.DB.Read(ctx), s.Worker.ID)
	return err
}
