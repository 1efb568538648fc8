package webhook_test

import (
	"errors"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
)

func FuzzAnyTemplateAndPayloadGiveOneEvent(f *testing.F) {
	f.Add("{{alerts.*.labels.service.name | status}} is {{ alerts.0.n }}", `{"alerts":[{"labels":{"service.name":"{{x}}"},"n":1e3}]}`)
	f.Add("{{}} {{a", `[null,"é"]`)
	f.Fuzz(func(t *testing.T, template, payload string) {
		hook, hub := open(t, "alerts", config.Hook{
			Token: "env:TOKEN", Thread: template, Title: template, Summary: template, Text: template, URL: template, Dedupe: template,
		})
		_, err := hook.Receive(t.Context(), bearer, []byte(payload))
		events := hub.Events()
		if errors.Is(err, channel.ErrMalformed) && len(events) == 0 {
			return
		}
		if err != nil || len(events) != 1 || len(events[0].Thread.Key) > 400 {
			t.Errorf("got %v and %+v", err, events)
		}
	})
}
