package link

import (
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func FuzzACallReachesItsMethodOrIsRefused(f *testing.F) {
	for method := range reflect.TypeFor[Runner]().Methods() {
		argument := []byte("null")
		if method.Type.NumIn() > 1 {
			argument, _ = json.Marshal(reflect.Zero(method.Type.In(1)).Interface())
		}
		f.Add(method.Name, argument, []byte("{}"))
	}
	f.Fuzz(func(t *testing.T, method string, argument, result []byte) {
		reached := ""
		far := Remote(func(_ context.Context, call Call) (Outcome, error) {
			reached = call.Method
			return Outcome{Result: result}, nil
		})
		outcome := Perform(t.Context(), far, Call{Method: method, Argument: argument})
		if reached != "" && reached != method || reached == "" && outcome.Error == "" || strings.HasPrefix(outcome.Error, "a fault") {
			t.Errorf("it reached %q and gave %+v", reached, outcome)
		}
		if _, err := json.Marshal(outcome); err != nil {
			t.Errorf("the outcome cannot be sent: %v", err)
		}
	})
}
