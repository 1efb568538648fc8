package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/mcpwire"
	"earshot/internal/record"
)

const pollIntervalMs = 1000

// Work is something that a call set going.
type Work struct {
	// Kind is a key of the Server's Kinds, and Subject is that kind's own ID.
	Kind, Subject string
	// Cause is the record that the call made, so a repeat gets the same task.
	Cause string
}

// A Kind is one sort of work that a task can stand for. Its changes must be
// announced on [store.EventsTopic].
type Kind interface {
	// Scopes lists those of which the task's token must still have one.
	Scopes() []access.Scope
	// Look says where the work stands.
	Look(ctx context.Context, task Handle) (State, error)
	// Answer takes the answer to one of the questions in the latest State.
	Answer(ctx context.Context, task Handle, key string, answer mcpwire.InputResponse) error
	// Cancel asks the work to stop.
	Cancel(ctx context.Context, task Handle) error
}

// A Handle is a task as its [Kind] sees it.
type Handle struct {
	Subject string
	// Ending is that of the first State that had one.
	Ending string
	Client mcpwire.Capabilities

	id      string
	kind    Kind
	created time.Time
}

// A State is where work stands.
type State struct {
	Status  mcpwire.Status
	Message string
	Updated time.Time
	// Ending is set by work that may resume after its task has ended. It is kept,
	// so that the Kind can show the same final State for ever.
	Ending string

	Questions map[string]mcpwire.InputRequest
	Result    *mcpwire.ToolResult
	Error     *mcpwire.Error
}

// NeedTasks is the error for a client that lacks the extension.
func NeedTasks() error {
	return &mcpwire.Error{
		Code: mcpwire.CodeCapability, Message: "this needs the Tasks extension in the request's client capabilities",
		Data: fields{"requiredCapabilities": mcpwire.Capabilities{Extensions: mcpwire.TasksExtension()}},
	}
}

func (s *Server) createTask(ctx context.Context, req request, work Work) (any, error) {
	caller := access.From(ctx).Caller()
	id, err := store.Write(ctx, s.DB, func(tx *store.Tx) (string, error) {
		return store.Value[string](tx, `INSERT INTO mcp_tasks (id, caller, kind, subject, cause, created) VALUES ($1, $2, $3, $4, $5, now_ms())
			ON CONFLICT (caller, cause) DO UPDATE SET cause = excluded.cause RETURNING id`,
			"tsk_"+strings.ToLower(rand.Text()), caller, work.Kind, work.Subject, work.Cause)
	})
	if err != nil {
		return nil, err
	}
	_, task, err := s.find(ctx, req, id)
	// What a status brings with it is for tasks/get to give.
	task.InputRequests, task.Result, task.Error = nil, nil, nil
	return merged(task, fields{"resultType": mcpwire.ResultTask}), err
}

// find returns a task as it stands. Another token's task is not found.
func (s *Server) find(ctx context.Context, req request, id string) (Handle, mcpwire.Task, error) {
	if !req.client.Tasks() {
		return Handle{}, mcpwire.Task{}, NeedTasks()
	}
	h, err := store.One(s.DB.Read(ctx), func(row store.Row) (Handle, error) {
		h, kind := Handle{id: id, Client: req.client}, ""
		err := row.Scan(&kind, &h.Subject, &h.Ending, store.Time(&h.created))
		h.kind = s.Kinds[kind]
		return h, err
	}, `SELECT kind, subject, ending, created FROM mcp_tasks WHERE id = $1 AND caller = $2`, record.Storable(id), access.From(ctx).Caller())
	if errors.Is(err, store.ErrNoRows) || err == nil && h.kind == nil {
		err = record.Refuse(record.ErrNotFound, "this token has no task %q; use a taskId that tools/call gave it", record.Line(id, 60))
	}
	if err == nil {
		err = access.From(ctx).Need(h.kind.Scopes()...)
	}
	if err != nil {
		return h, mcpwire.Task{}, err
	}
	state, err := h.kind.Look(ctx, h)
	if errors.Is(err, record.ErrForgotten) {
		state, err = State{Status: mcpwire.Completed, Result: new(failed(err))}, nil
	}
	if err == nil && state.Ending != "" && h.Ending == "" {
		// Another hub may have been first, so the stored ending is read back.
		if err = s.DB.Exec(ctx, `UPDATE mcp_tasks SET ending = $2 WHERE id = $1 AND ending = ''`, id, state.Ending); err == nil {
			return s.find(ctx, req, id)
		}
	}
	return h, h.task(state), err
}

func (h Handle) task(state State) mcpwire.Task {
	const iso8601 = "2006-01-02T15:04:05.000Z"
	if state.Updated.Before(h.created) {
		state.Updated = h.created
	}
	if state.Result != nil {
		state.Result.ResultType = mcpwire.ResultComplete
	}
	return mcpwire.Task{
		ID: h.id, Status: state.Status, StatusMessage: state.Message, PollIntervalMs: pollIntervalMs,
		Created: h.created.UTC().Format(iso8601), Updated: state.Updated.UTC().Format(iso8601),
		InputRequests: state.Questions, Result: state.Result, Error: state.Error,
	}
}

func (s *Server) getTask(ctx context.Context, req request) (mcpwire.Task, error) {
	_, task, err := s.find(ctx, req, req.TaskID)
	return task, err
}

// updateTask passes over answers to questions that are not open.
func (s *Server) updateTask(ctx context.Context, req request) error {
	h, task, err := s.find(ctx, req, req.TaskID)
	for key := range task.InputRequests {
		if answer, given := req.InputResponses[key]; given && err == nil {
			err = h.kind.Answer(ctx, h, key, answer)
		}
	}
	return err
}

func (s *Server) cancelTask(ctx context.Context, req request) error {
	h, task, err := s.find(ctx, req, req.TaskID)
	if err != nil || task.Status.Final() {
		return err
	}
	// A conflict means that the work has ended meanwhile, or is stopping already.
	if err := h.kind.Cancel(ctx, h); !errors.Is(err, record.ErrConflict) {
		return err
	}
	return nil
}
