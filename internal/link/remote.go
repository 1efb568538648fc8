package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"
)

// A Call is one call of a [Runner]'s method, as it crosses a network. Each
// method takes a context and at most one value, and gives an error and at most
// one value.
type Call struct {
	Method   string          `json:"method"`
	Argument json.RawMessage `json:"argument,omitempty"`
}

// An Outcome answers a [Call].
type Outcome struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Code names the error, if it is one of this package's.
	Code string `json:"code,omitempty"`
}

var errorCodes = map[string]error{"away": ErrAway, "full": ErrFull, "stale": ErrStale, "unknown_outcome": ErrUnknownOutcome}

// Perform makes a call on a runner. Only the methods of [Runner] can be reached.
func Perform(ctx context.Context, runner Runner, call Call) Outcome {
	result, err := perform(ctx, runner, call)
	if err == nil {
		return Outcome{Result: result}
	}
	if ctx.Err() != nil {
		// The call was cut off, which is no refusal.
		err = fmt.Errorf("%w: %w", ErrAway, err)
	}
	return Failure(err)
}

// Failure returns the outcome that stands for an error.
func Failure(err error) Outcome {
	outcome := Outcome{Error: err.Error()}
	for code, known := range errorCodes {
		if errors.Is(err, known) {
			outcome.Code = code
		}
	}
	return outcome
}

func perform(ctx context.Context, runner Runner, call Call) (_ json.RawMessage, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			// What it panicked with has not been redacted, so it stays here.
			slog.Error("a call panicked", "call", call.Method, "panic", fault, "stack", string(debug.Stack()))
			err = errors.New("a fault in the runner; its log says more")
		}
	}()
	method := reflect.ValueOf(&runner).Elem().MethodByName(call.Method)
	if !method.IsValid() {
		return nil, fmt.Errorf("this runner does not know the call %.60q; upgrade it", call.Method)
	}
	in := []reflect.Value{reflect.ValueOf(ctx)}
	if method.Type().NumIn() > 1 {
		argument := reflect.New(method.Type().In(1))
		if err := json.Unmarshal(call.Argument, argument.Interface()); err != nil {
			return nil, fmt.Errorf("read the argument of %s: %w", call.Method, err)
		}
		in = append(in, argument.Elem())
	}
	out := method.Call(in)
	if err, _ := out[len(out)-1].Interface().(error); err != nil || len(out) == 1 {
		return nil, err
	}
	return json.Marshal(out[0].Interface())
}

// A Remote is a [Runner] at the far end of a transport. The function's own
// error means that the call may or may not have arrived.
type Remote func(ctx context.Context, call Call) (Outcome, error)

var _ Runner = Remote(nil)

// none is the result of a method that has none.
type none struct{}

func ask[T any](ctx context.Context, remote Remote, method string, argument any) (result T, err error) {
	call := Call{Method: method}
	if call.Argument, err = json.Marshal(argument); err != nil {
		return result, err
	}
	outcome, err := remote(ctx, call)
	switch {
	case err != nil && ctx.Err() != nil:
		return result, ctx.Err()
	case err != nil:
		return result, fmt.Errorf("%w: %w", ErrAway, err)
	case outcome.Error != "":
		return result, remoteError(outcome)
	case len(outcome.Result) == 0:
		return result, nil
	}
	return result, json.Unmarshal(outcome.Result, &result)
}

func tell(ctx context.Context, remote Remote, method string, argument any) error {
	_, err := ask[none](ctx, remote, method, argument)
	return err
}

func remoteError(o Outcome) error { return &codedError{o.Error, errorCodes[o.Code]} }

type codedError struct {
	message string
	known   error
}

func (e *codedError) Error() string { return e.message }
func (e *codedError) Unwrap() error { return e.known }
