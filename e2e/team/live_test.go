package team

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/doctor"
	"earshot/internal/hub/model/modeltest"
)

// byName plays a model that does as its name says.
func byName(ctx context.Context, req modeltest.Request) modeltest.Reply {
	first := len(req.Messages) == 1
	switch {
	case req.Model == "silent":
		<-ctx.Done()
	case req.Model == "unpaid":
		return modeltest.Reply{Status: http.StatusPaymentRequired, Error: "Insufficient balance"}
	case req.Model == "forgetful" && !first:
		return modeltest.Reply{Status: http.StatusBadRequest, Error: "unknown role: tool"}
	case req.Model != "chatty" && first:
		return rig.Call(req.Tools[0].Name, rig.Args{"count": 1})
	}
	return modeltest.Reply{Text: "OK"}
}

func wantLive(t *testing.T, w *rig.World, wantCode int, want map[string][]string, flags ...string) {
	t.Helper()
	output, code := w.Run(append([]string{"doctor", "--live", "--json"}, flags...)...)
	var report struct{ Checks []doctor.Check }
	if err := json.Unmarshal([]byte(output), &report); err != nil || code != wantCode {
		t.Fatalf("exit code %d, %v:\n%s", code, err, output)
	}
	got := map[string]string{}
	for _, check := range report.Checks {
		got[check.Name] += strings.Join(append(append([]string{"is " + check.Status, check.Summary}, check.Details...), check.Advice...), "\n")
	}
	for name, phrases := range want {
		for _, phrase := range phrases {
			if strings.Count(got[name], phrase) != 1 {
				t.Errorf("%s should say %q once:\n%s", name, phrase, got[name])
			}
		}
	}
}

func TestDoctorCallsEachModelOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	for _, format := range modeltest.Formats {
		w := rig.New(t, rig.Options{Script: byName, Format: format, Provider: `models.large.price = { input = 0.2, output = 10 }`,
			Router: `fallback = ["test/large"]`, Config: "[workers.deep]\ndescription = 'hard work'"})
		if w.MustRun("doctor"); len(w.Model.Requests()) > 0 {
			t.Fatal("a plain doctor called a model")
		}
		wantLive(t, w, 0, map[string][]string{
			"test/small": {"is warning", "calls tools", "Caching: works", "Price: unknown", `Set price under [providers.test.models."small"]`},
			"test/large": {"is ok", "[router] as a fall-back, [worker], [workers.deep]", "and 7 out", "$0.2 in and $10 out", "cost about $0.0008"},
		})
		if calls := len(w.Model.Requests()); calls != 4 {
			t.Errorf("%s: two models got %d calls", format, calls)
		}
	}
}

func TestDoctorNamesWhatKeepsAModelFromWorking(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: byName,
		Worker: `fallback = ["test/chatty", "test/unpaid", "test/forgetful", "test/silent", "nowhere/m"]`})
	wantLive(t, w, 1, map[string][]string{
		"test/chatty":    {"is failed", "did not call the tool", "Caching: not tried"},
		"test/unpaid":    {"is failed", "add credit"},
		"test/forgetful": {"is failed", "the call with its result failed", "unknown role"},
		"test/silent":    {"is failed", "--timeout"},
		"nowhere/m":      {"is failed", "there is no provider"},
	}, "--timeout", "3s")
}
