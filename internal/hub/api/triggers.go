package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A NewMessage is the body of POST /triggers.
type NewMessage struct {
	Thread    string   `json:"thread" doc:"chat, a topic's name, or a Thread's ID."`
	Text      string   `json:"text,omitempty"`
	Body      Document `json:"body,omitempty"`
	Workspace string   `json:"workspace,omitempty" doc:"Where any Worker that is started for it works: NAME, or RUNNER/NAME."`
	NewFiles
}

// A Document is a message's body: a string, or any other JSON as its text.
type Document string

// Schema lets any JSON value through.
func (Document) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "A log or document that goes with it: a string, or any other JSON, which is kept as it was written."}
}

// UnmarshalJSON takes null for no body.
func (d *Document) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(d))
	}
	*d = Document(data)
	return nil
}

// A TriggerDetail is a Trigger with its links and what became of it.
type TriggerDetail struct {
	record.Trigger
	Links       []record.Link       `json:"links"`
	Decisions   []record.Decision   `json:"decisions"`
	Attachments []record.Attachment `json:"attachments"`
}

func (s *Server) addTriggers() {
	handle(s, op{route: "POST /triggers", summary: "Send a message", scopes: canSend, status: http.StatusAccepted, maxBody: MaxEvent}, s.send)
	handle(s, op{route: "GET /triggers/{id}", summary: "Get a Trigger", scopes: canRead}, s.trigger)
	s.addCommands()
	s.addContent("body", store.Body)
	s.addContent("text", func(r store.Reader, t record.Trigger) ([]byte, error) {
		text, err := store.Text(r, t)
		return []byte(text), err
	})
}

func (s *Server) send(ctx context.Context, in *struct {
	Keyed
	Body NewMessage
}) (channel.Receipt, error) {
	m := intake.Message{From: viewer(ctx), Thread: in.Body.Thread, Text: in.Body.Text, Body: string(in.Body.Body), Key: in.key()}
	m.Workspace, m.Files = in.Body.Workspace, in.Body.files()
	return s.Intake.Send(ctx, m)
}

func (s *Server) trigger(ctx context.Context, in *ByID) (detail TriggerDetail, err error) {
	r := s.DB.Read(ctx)
	if detail.Trigger, err = store.Visible(r, viewer(ctx), record.TriggerPrefix, in.ID, store.Trigger); err != nil {
		return detail, err
	}
	if detail.Links, err = recall.Links(r, viewer(ctx), in.ID); err != nil {
		return detail, err
	}
	if detail.Attachments, err = attach.Of(r, in.ID); err != nil {
		return detail, err
	}
	detail.Decisions, err = mailbox.Decisions(r, in.ID)
	return detail, err
}

// addContent adds the route for one of a Trigger's long parts.
func (s *Server) addContent(part string, content func(store.Reader, record.Trigger) ([]byte, error)) {
	route := op{route: "GET /triggers/{id}/" + part, summary: "Get a Trigger's whole " + part, scopes: canRead}
	s.handleRaw(route, "text/plain; charset=utf-8", func(w http.ResponseWriter, req *http.Request) error {
		r := s.DB.Read(req.Context())
		t, err := store.Visible(r, viewer(req.Context()), record.TriggerPrefix, req.PathValue("id"), store.Trigger)
		if err != nil {
			return err
		}
		data, err := content(r, t)
		if err != nil {
			return err
		}
		changed := t.Time
		if t.Shrunk != nil && part == "body" {
			// A range of the digest would pass for that range of the body.
			req.Header.Del("Range")
			changed = *t.Shrunk
			markShrunk(w, t.Shrunk)
		}
		detail := fmt.Sprintf("the Range or condition does not fit these %d bytes; leave it out to get them all", len(data))
		http.ServeContent(&plainProblem{ResponseWriter: w, detail: detail}, req, "", changed, bytes.NewReader(data))
		return nil
	})
}

// markShrunk tells a program that the answer is a digest, and since when.
func markShrunk(w http.ResponseWriter, when *time.Time) {
	if when != nil {
		w.Header().Set("Earshot-Shrunk", when.Format(time.RFC3339))
	}
}

func (s *Server) addThreads() {
	handle(s, op{route: "GET /threads", summary: "List Threads, oldest first", scopes: canRead},
		func(ctx context.Context, in *Paging) (record.Page[record.Thread], error) {
			return store.Threads(s.DB.Read(ctx), viewer(ctx), in.span())
		})
	handle(s, op{route: "GET /threads/{id}", summary: "Get a Thread", scopes: canRead}, s.thread)
	handle(s, op{route: "GET /threads/{id}/triggers", summary: "List a Thread's Triggers, oldest first", scopes: canRead}, s.threadTriggers)
}

func (s *Server) thread(ctx context.Context, in *ByID) (record.Thread, error) {
	r := s.DB.Read(ctx)
	thread, err := store.Visible(r, viewer(ctx), record.ThreadPrefix, in.ID, store.Thread)
	if err != nil {
		return thread, err
	}
	return store.WithWorkers(r, thread)
}

func (s *Server) threadTriggers(ctx context.Context, in *struct {
	ByID
	Paging
}) (record.Page[record.Trigger], error) {
	list := func(r store.Reader, id string) (record.Page[record.Trigger], error) {
		return store.Triggers(r, id, in.span())
	}
	return store.Visible(s.DB.Read(ctx), viewer(ctx), record.ThreadPrefix, in.ID, list)
}
