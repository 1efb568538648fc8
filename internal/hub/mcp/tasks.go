package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
)

const pollIntervalMs = 1000

// Work is something that a call set going.
type Work struct {
	// Kind is a key of the kinds given to [NewServer], and Subject is that kind's own ID.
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
	Answer(ctx context.Context, task Handle, key string, answer mcptasks.Answer) error
	// Cancel asks the work to stop.
	Cancel(ctx context.Context, task Handle) error
}

// A Handle is a task as its [Kind] sees it.
type Handle struct {
	Subject string
	// Ending is that of the first State that had one.
	Ending string
	// Forms says that the client can be asked to fill one in.
	Forms bool

	id      string
	kind    Kind
	created time.Time
}

// A State is where work stands.
type State struct {
	Status  mcptasks.Status
	Message string
	Updated time.Time
	// Ending is set by work that may resume after its task has ended. It is kept,
	// so that the Kind can show the same final State for ever.
	Ending string

	Questions map[string]mcptasks.InputRequest
	Result    *sdk.CallToolResult
	Error     *jsonrpc.Error
}

// A taskResult is the answer to a task's method, or the parameters of a notification.
type taskResult struct {
	sdk.ResultBase
	ResultType string `json:"resultType,omitempty"`
	*task
}

type task = mcptasks.Task[finalResult]

// A finalResult has the "resultType" that the SDK sets only on what a tool itself returns.
type finalResult struct {
	ResultType string `json:"resultType"`
	*resultFields
}

// resultFields lacks the SDK's MarshalJSON, which would hide a field beside it.
type resultFields sdk.CallToolResult

// NeedTasks returns an error if the client has not declared the extension.
func NeedTasks(client *sdk.ServerSession) error {
	if declared := client.InitializeParams().Capabilities; declared != nil && declared.Extensions[mcptasks.Extension] != nil {
		return nil
	}
	return &jsonrpc.Error{
		Code: sdk.CodeMissingRequiredClientCapabilities, Message: "this needs the Tasks extension in the request's client capabilities",
		Data: json.RawMessage(`{"requiredCapabilities":{"extensions":{"` + mcptasks.Extension + `":{}}}}`),
	}
}

func (s *Server) createTask(ctx context.Context, client *sdk.ServerSession, work Work) (*taskResult, error) {
	id, err := store.Write(ctx, s.db, func(tx *store.Tx) (string, error) {
		return store.Value[string](tx, `INSERT INTO mcp_tasks (id, caller, kind, subject, cause, created) VALUES ($1, $2, $3, $4, $5, now_ms())
			ON CONFLICT (caller, cause) DO UPDATE SET cause = excluded.cause RETURNING id`,
			"tsk_"+strings.ToLower(rand.Text()), access.From(ctx).Caller(), work.Kind, work.Subject, work.Cause)
	})
	if err != nil {
		return nil, err
	}
	_, task, err := s.find(ctx, client, id)
	if err != nil {
		return nil, err
	}
	// What a status brings with it is for tasks/get to give.
	task.InputRequests, task.Result, task.Error = nil, nil, nil
	return &taskResult{ResultType: "task", task: task}, nil
}

// find returns a task as it stands.
func (s *Server) find(ctx context.Context, client *sdk.ServerSession, id string) (Handle, *task, error) {
	h, err := s.handle(ctx, client, id)
	if err != nil {
		return h, nil, err
	}
	state, err := h.kind.Look(ctx, h)
	if errors.Is(err, record.ErrForgotten) {
		return h, h.task(State{Status: mcptasks.Completed, Result: Text(err.Error(), true)}), nil
	}
	if err != nil {
		return h, nil, err
	}
	if state.Ending == "" || h.Ending != "" {
		return h, h.task(state), nil
	}
	if err := s.db.Exec(ctx, `UPDATE mcp_tasks SET ending = $2 WHERE id = $1 AND ending = ''`, id, state.Ending); err != nil {
		return h, nil, err
	}
	// Another hub may have been first, so the stored ending is read back.
	return s.find(ctx, client, id)
}

// handle reads a task's row. Another token's task is not found.
func (s *Server) handle(ctx context.Context, client *sdk.ServerSession, id string) (Handle, error) {
	if err := NeedTasks(client); err != nil {
		return Handle{}, err
	}
	asks := client.InitializeParams().Capabilities.Elicitation
	h, err := store.One(s.db.Read(ctx), func(row store.Row) (Handle, error) {
		h, kind := Handle{id: id, Forms: asks != nil && (asks.Form != nil || asks.URL == nil)}, ""
		err := row.Scan(&kind, &h.Subject, &h.Ending, store.Time(&h.created))
		h.kind = s.kinds[kind]
		return h, err
	}, `SELECT kind, subject, ending, created FROM mcp_tasks WHERE id = $1 AND caller = $2`, record.Storable(id), access.From(ctx).Caller())
	if err != nil && !errors.Is(err, store.ErrNoRows) {
		return h, err
	}
	if h.kind == nil {
		return h, record.Refuse(record.ErrNotFound, "this token has no task %q; use a taskId that tools/call gave it", record.Line(id, 60))
	}
	return h, access.From(ctx).Need(h.kind.Scopes()...)
}

func (h Handle) task(state State) *task {
	const iso8601 = "2006-01-02T15:04:05.000Z"
	if state.Updated.Before(h.created) {
		state.Updated = h.created
	}
	t := &task{
		ID: h.id, Status: state.Status, StatusMessage: state.Message, PollIntervalMs: pollIntervalMs,
		Created: h.created.UTC().Format(iso8601), Updated: state.Updated.UTC().Format(iso8601),
		InputRequests: state.Questions, Error: state.Error,
	}
	if state.Result != nil {
		t.Result = &finalResult{"complete", (*resultFields)(state.Result)}
	}
	return t
}

func (s *Server) getTask(ctx context.Context, client *sdk.ServerSession, params *mcptasks.Params) (*taskResult, error) {
	_, task, err := s.find(ctx, client, params.TaskID)
	return &taskResult{ResultType: "complete", task: task}, err
}

// updateTask passes over answers to questions that are not open.
func (s *Server) updateTask(ctx context.Context, client *sdk.ServerSession, params *mcptasks.Params) (*taskResult, error) {
	h, task, err := s.find(ctx, client, params.TaskID)
	if err != nil {
		return nil, err
	}
	for key, answer := range params.InputResponses {
		if _, open := task.InputRequests[key]; !open {
			continue
		}
		if err := h.kind.Answer(ctx, h, key, answer); err != nil {
			return nil, err
		}
	}
	return &taskResult{ResultType: "complete"}, nil
}

func (s *Server) cancelTask(ctx context.Context, client *sdk.ServerSession, params *mcptasks.Params) (*taskResult, error) {
	h, task, err := s.find(ctx, client, params.TaskID)
	if err != nil {
		return nil, err
	}
	if !task.Status.Final() {
		// A conflict means that the work has ended meanwhile, or is stopping already.
		if err := h.kind.Cancel(ctx, h); err != nil && !errors.Is(err, record.ErrConflict) {
			return nil, err
		}
	}
	return &taskResult{ResultType: "complete"}, nil
}
