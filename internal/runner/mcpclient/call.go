package mcpclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/jsonfit"
	"earshot/internal/mcptasks"
)

// maxRounds bounds how often one call is repeated with answers.
const maxRounds = 20

// Hooks is how a call reports back. Each may be nil.
type Hooks struct {
	// Task gets the ID of the task that the call became, to store it before it is
	// followed. If that fails, the task is cancelled.
	Task func(id string) error
	// Progress gets each new line of status. It must not block.
	Progress func(line string)
	// Ask gets the server's questions, perhaps several at once, and may take as
	// long as a person does. Its context ends if the answer is no longer wanted.
	// Without it, questions are declined.
	Ask func(ctx context.Context, key string, question mcptasks.Question) (mcptasks.Answer, error)
}

func (h Hooks) progress(line string) {
	if h.Progress != nil && line != "" {
		h.Progress(line)
	}
}

func (h Hooks) ask(ctx context.Context, key string, input mcptasks.InputRequest) (mcptasks.Answer, error) {
	switch {
	case input.Method != mcptasks.Elicit:
		return mcptasks.Answer{}, fmt.Errorf("needs %.60q of its client, which Earshot does not offer", input.Method)
	case h.Ask == nil || input.Params.Mode == "url":
		return mcptasks.Answer{Action: "decline"}, nil
	}
	return h.Ask(ctx, key, input.Params)
}

// hearProgress passes on a notification of progress, if it has the call's token.
func (h Hooks) hearProgress(token string, m *jsonrpc.Request) {
	var p mcp.ProgressNotificationParams
	switch {
	case m.Method != "notifications/progress" || json.Unmarshal(m.Params, &p) != nil || p.ProgressToken != token:
	case p.Total > 0:
		h.progress(cmp.Or(p.Message, fmt.Sprintf("%v of %v", p.Progress, p.Total)))
	default:
		h.progress(cmp.Or(p.Message, fmt.Sprint(p.Progress)))
	}
}

// A callAnswer is any of the things that "tools/call" can answer.
type callAnswer struct {
	Result
	ResultType    string
	InputRequests map[string]mcptasks.InputRequest
	RequestState  *string
	TaskID        string
	// Task is where the experimental tasks of 2025-11-25 put the ID.
	Task struct{ TaskID string }
}

func (a callAnswer) needsInput() bool { return a.ResultType == "input_required" }

// Call runs a tool to its end. A tool that reports a failure gives a result
// with IsError, not an error.
//
// If ctx ends, a plain call is cancelled, but a task goes on: see [Client.Cancel].
func (c *Client) Call(ctx context.Context, tool string, arguments json.RawMessage, hooks Hooks) (Result, error) {
	ctx, release := c.bound(ctx)
	defer release()
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	}
	var object map[string]json.RawMessage
	if json.Unmarshal(arguments, &object) != nil || object == nil {
		return Result{}, c.named(fmt.Errorf("the arguments of %.100q must be a JSON object", tool))
	}
	answer, err := c.callWithAnswers(ctx, params{Name: tool, Arguments: arguments}, hooks)
	if err != nil || answer.TaskID == "" {
		return answer.Result, c.named(err)
	}
	if hooks.Task != nil {
		if err := hooks.Task(answer.TaskID); err != nil {
			return Result{}, errors.Join(err, c.Cancel(context.WithoutCancel(ctx), answer.TaskID))
		}
	}
	return c.Resume(ctx, answer.TaskID, hooks)
}

// callWithAnswers repeats a call with answers until it gives a result or a task.
func (c *Client) callWithAnswers(ctx context.Context, params params, hooks Hooks) (answer callAnswer, err error) {
	for range maxRounds {
		err = c.with(ctx, func(s *session) error {
			if answer, err = s.call(ctx, params, hooks); HasCode(err, mcp.CodeHeaderMismatch) {
				// The tool's schema has changed since it was listed, and nothing was run.
				s.tools.Store(nil)
				answer, err = s.call(ctx, params, hooks)
			}
			return err
		})
		if err != nil || !answer.needsInput() {
			return answer, err
		}
		params.RequestState, params.InputResponses = answer.RequestState, map[string]mcptasks.Answer{}
		for _, key := range slices.Sorted(maps.Keys(answer.InputRequests)) {
			if params.InputResponses[key], err = hooks.ask(ctx, key, answer.InputRequests[key]); err != nil {
				return callAnswer{}, err
			}
		}
	}
	return callAnswer{}, fmt.Errorf("still asks for input after %d rounds", maxRounds)
}

func (s *session) call(ctx context.Context, params params, hooks Hooks) (answer callAnswer, _ error) {
	tool, err := s.tool(ctx, params.Name)
	if err != nil {
		return answer, err
	}
	params.Arguments = jsonfit.Fit(tool.schema, params.Arguments)
	if tool.legacyTask {
		params.Task = &struct{}{}
	}
	token := rand.Text()
	params.Meta = mcp.Meta{"progressToken": token}
	err = s.do(ctx, request{
		method: "tools/call", params: params, header: tool.header(params.Arguments), endless: true,
		hooks: hooks, notice: func(m *jsonrpc.Request) { hooks.hearProgress(token, m) },
	}, &answer)
	if errors.Is(err, ErrUnreachable) {
		// A model that reads "cannot be reached" would make the call again.
		err = fmt.Errorf("%w; the tool may have run all the same", err)
	}
	if err != nil {
		return answer, err
	}
	answer.TaskID = cmp.Or(answer.TaskID, answer.Task.TaskID)
	if answer.TaskID == "" && !answer.needsInput() && answer.Content == nil && answer.Structured == nil {
		err = fmt.Errorf("%w: a result with neither content nor a task", ErrJunk)
	}
	return answer, err
}
