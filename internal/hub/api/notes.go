package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A NewNote is the body of POST /notes.
type NewNote struct {
	Text     string   `json:"text"`
	Cites    []string `json:"cites,omitempty" doc:"The IDs that it comes from."`
	Replaces string   `json:"replaces,omitempty" doc:"A Note that this one supersedes."`
	Private  bool     `json:"private,omitempty" doc:"It holds only in your private conversations."`
}

// A NoteEdit is the body of PUT /notes/{id}.
type NoteEdit struct {
	Text string `json:"text"`
}

func (s *Server) addNotes() {
	handle(s, op{route: "GET /notes", summary: "List the Notes that are in force or proposed", scopes: canRead}, s.listNotes)
	handle(s, op{route: "GET /notes/{id}", summary: "Get a Note", scopes: canRead}, func(ctx context.Context, in *ByID) (record.Note, error) {
		return notes.Get(s.DB.Read(ctx), viewer(ctx), in.ID)
	})
	handle(s, op{route: "POST /notes", summary: "Add a Note", scopes: ownerOnly, status: http.StatusCreated}, s.addNote)
	handle(s, op{route: "PUT /notes/{id}", summary: "Change a Note's text", scopes: ownerOnly}, s.editNote)
	handle(s, op{route: "POST /notes/{id}/approve", summary: "Put a proposed Note in force, or grant a request to end one", scopes: ownerOnly},
		changing(s, notes.Approve))
	handle(s, op{route: "DELETE /notes/{id}", summary: "End a Note, or turn a proposed one down", scopes: ownerOnly},
		changing(s, notes.Remove))
	s.addLessons()
}

func (s *Server) listNotes(ctx context.Context, in *struct {
	Paging
	All bool `query:"all" doc:"Also those that were replaced or removed."`
}) (record.Page[record.Note], error) {
	return notes.List(s.DB.Read(ctx), viewer(ctx), notes.Filter{All: in.All}, in.span())
}

func (s *Server) addNote(ctx context.Context, in *struct{ Body NewNote }) (record.Note, error) {
	return s.saveNote(ctx, in.Body, notes.Scope{})
}

func (s *Server) saveNote(ctx context.Context, n NewNote, scope notes.Scope) (record.Note, error) {
	d := notes.Draft{Text: n.Text, Cites: n.Cites, Replaces: n.Replaces, Scope: scope, Author: string(viewer(ctx)), Viewer: viewer(ctx)}
	if n.Private {
		d.PrivateTo = d.Author
	}
	return store.Write(ctx, s.DB, func(tx *store.Tx) (record.Note, error) { return notes.Add(tx, d) })
}

type noteEditInput struct {
	ByID
	Body NoteEdit
}

func (s *Server) editNote(ctx context.Context, in *noteEditInput) (record.Note, error) {
	return store.Write(ctx, s.DB, func(tx *store.Tx) (record.Note, error) { return notes.Edit(tx, viewer(ctx), in.ID, in.Body.Text) })
}
