package link

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// Every method must cross a network, under its own name and with its errors intact.
func TestEveryMethodCrossesUnderItsOwnName(t *testing.T) {
	for method := range reflect.TypeFor[Runner]().Methods() {
		if method.Type.NumIn() > 2 || method.Type.NumOut() > 2 {
			t.Errorf("%s takes or gives more than one value", method.Name)
			continue
		}
		var reached string
		far := Remote(func(_ context.Context, call Call) (Outcome, error) {
			reached = call.Method
			return Failure(ErrStale), nil
		})
		near := Remote(func(ctx context.Context, call Call) (Outcome, error) { return Perform(ctx, far, call), nil })
		outcome := Perform(t.Context(), near, Call{Method: method.Name, Argument: []byte("null")})
		if reached != method.Name || !errors.Is(errorCodes.Read(outcome, nil), ErrStale) {
			t.Errorf("%s reached %q and gave %+v", method.Name, reached, outcome)
		}
	}
}

type withMore struct{ Runner }

func (withMore) Close() error { panic("reached") }

func TestABadCallIsRefused(t *testing.T) {
	for want, call := range map[string]Call{
		"does not know":     {Method: "Close"},
		"read the argument": {Method: "StartJob", Argument: []byte(`[1]`)},
		"a fault":           {Method: "Describe"},
	} {
		if outcome := Perform(t.Context(), withMore{}, call); !strings.Contains(outcome.Error, want) {
			t.Errorf("%s gave %+v", call.Method, outcome)
		}
	}
}
