package link

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime/debug"
)

// A Call is one call of a method, as it crosses to another process. The method
// takes a context first, and gives an error and at most one value.
type Call struct {
	Method string `json:"method"`
	// Argument is a list if the method takes several.
	Argument json.RawMessage `json:"argument,omitempty"`
}

// An Outcome answers a [Call].
type Outcome struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
	// Code names the error, if it is among the [Codes].
	Code string `json:"code,omitempty"`
}

// Codes names the errors that keep their identity across a call.
type Codes map[string]error

var errorCodes = Codes{"away": ErrAway, "full": ErrFull, "stale": ErrStale, "unknown_outcome": ErrUnknownOutcome}

// Perform makes a call on a runner. Only the methods of [Runner] can be reached.
func Perform(ctx context.Context, runner Runner, call Call) Outcome {
	result, err := Invoke(ctx, runner, call)
	if err != nil && ctx.Err() != nil {
		// The call was cut off, which is no refusal.
		err = fmt.Errorf("%w: %w", ErrAway, err)
	}
	return errorCodes.Outcome(result, err)
}

// Failure returns the outcome that stands for an error.
func Failure(err error) Outcome { return errorCodes.Outcome(nil, err) }

// Outcome returns the one that stands for what [Invoke] gave.
func (codes Codes) Outcome(result json.RawMessage, err error) Outcome {
	if err == nil {
		return Outcome{Result: result}
	}
	outcome := Outcome{Error: err.Error()}
	for code, known := range codes {
		if errors.Is(err, known) {
			outcome.Code = code
		}
	}
	return outcome
}

// Read returns an outcome's error, or decodes its result.
func (codes Codes) Read(outcome Outcome, result any) error {
	if outcome.Error != "" {
		return &codedError{outcome.Error, codes[outcome.Code]}
	}
	if len(outcome.Result) == 0 {
		return nil
	}
	return json.Unmarshal(outcome.Result, result)
}

// Invoke makes a call of a method of the interface T.
func Invoke[T any](ctx context.Context, target T, call Call) (_ json.RawMessage, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			// What it panicked with has not been redacted, so it stays here.
			slog.Error("a call panicked", "call", call.Method, "panic", fault, "stack", string(debug.Stack()))
			err = errors.New("a fault in the runner; its log says more")
		}
	}()
	method := reflect.ValueOf(&target).Elem().MethodByName(call.Method)
	if !method.IsValid() {
		return nil, fmt.Errorf("the other side does not know the call %.60q; upgrade it", call.Method)
	}
	in, arguments := []reflect.Value{reflect.ValueOf(ctx)}, []any{}
	for i := 1; i < method.Type().NumIn(); i++ {
		argument := reflect.New(method.Type().In(i))
		in, arguments = append(in, argument.Elem()), append(arguments, argument.Interface())
	}
	var into any = &arguments
	if len(arguments) == 1 {
		into = arguments[0]
	}
	if err := json.Unmarshal(call.Argument, into); err != nil && len(in) > 1 {
		return nil, fmt.Errorf("read the argument of %s: %w", call.Method, err)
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

func ask[T any](ctx context.Context, remote Remote, method string, argument any) (result T, err error) {
	call := Call{Method: method}
	if call.Argument, err = json.Marshal(argument); err != nil {
		return result, err
	}
	outcome, err := remote(ctx, call)
	if err != nil {
		return result, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrAway, err))
	}
	err = errorCodes.Read(outcome, &result)
	return result, err
}

func tell(ctx context.Context, remote Remote, method string, argument any) error {
	_, err := ask[any](ctx, remote, method, argument)
	return err
}

type codedError struct {
	message string
	known   error
}

func (e *codedError) Error() string { return e.message }
func (e *codedError) Unwrap() error { return e.known }
