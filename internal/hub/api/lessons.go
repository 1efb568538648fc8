package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A NewLesson is the body of POST /lessons.
type NewLesson struct {
	NewNote
	Workspace string `json:"workspace,omitempty" doc:"NAME or RUNNER/NAME, if not the default one."`
}

func (s *Server) addLessons() {
	handle(s, op{route: "GET /lessons", summary: "List the lessons that are in use or proposed", scopes: canRead}, s.listLessons)
	handle(s, op{route: "GET /lessons/{id}", summary: "Get a lesson", scopes: canRead},
		func(ctx context.Context, in *ByID) (record.Note, error) {
			return notes.GetLesson(s.DB.Read(ctx), viewer(ctx), in.ID)
		})
	handle(s, op{route: "POST /lessons", summary: "Add a lesson", scopes: ownerOnly, status: http.StatusCreated}, s.addLesson)
	handle(s, op{route: "PUT /lessons/{id}", summary: "Change a lesson's text", scopes: ownerOnly},
		func(ctx context.Context, in *noteEditInput) (record.Note, error) {
			if _, err := notes.GetLesson(s.DB.Read(ctx), viewer(ctx), in.ID); err != nil {
				return record.Note{}, err
			}
			return s.editNote(ctx, in)
		})
	handle(s, op{route: "POST /lessons/{id}/approve", summary: "Accept a proposed lesson, or a request to retire one", scopes: ownerOnly},
		changing(s, ofLesson(notes.Approve)))
	handle(s, op{route: "DELETE /lessons/{id}", summary: "Retire a lesson, or turn a proposed one down", scopes: ownerOnly},
		changing(s, ofLesson(notes.Remove)))
}

type noteChange = func(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error)

// ofLesson keeps a change from reaching a Note.
func ofLesson(change noteChange) noteChange {
	return func(tx *store.Tx, viewer store.Viewer, id string) (record.Note, error) {
		if lesson, err := notes.GetLesson(tx, viewer, id); err != nil {
			return lesson, err
		}
		return change(tx, viewer, id)
	}
}

func (s *Server) listLessons(ctx context.Context, in *struct {
	Paging
	Workspace string `query:"workspace" doc:"Only those for this one: NAME or RUNNER/NAME."`
	All       bool   `query:"all" doc:"Also those that were replaced or retired."`
}) (page record.Page[record.Note], err error) {
	r, filter := s.DB.Read(ctx), notes.Filter{Lessons: true, All: in.All}
	if in.Workspace != "" {
		if filter.Scope, err = notes.ScopeNamed(r, in.Workspace); err != nil {
			return page, err
		}
	}
	return notes.List(r, viewer(ctx), filter, in.span())
}

func (s *Server) addLesson(ctx context.Context, in *struct{ Body NewLesson }) (record.Note, error) {
	scope, err := notes.ScopeNamed(s.DB.Read(ctx), in.Body.Workspace)
	if err != nil {
		return record.Note{}, err
	}
	return s.saveNote(ctx, in.Body.NewNote, scope)
}
