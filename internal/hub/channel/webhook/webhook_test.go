package webhook_test

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/webhook"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

var (
	secret = "whsec_" + base64.StdEncoding.EncodeToString([]byte("a made-up key"))
	bearer = http.Header{"Authorization": {"Bearer " + secret}}
)

func open(t *testing.T, name string, cfg config.Hook) (*webhook.Channel, *channeltest.Hub) {
	t.Helper()
	hub := channeltest.New()
	return webhook.New(name, cfg, hub, func(context.Context, string) (string, error) { return secret, nil }), hub
}

func post(t *testing.T, hook *webhook.Channel, header http.Header, body string) channel.Receipt {
	t.Helper()
	answer, err := hook.Receive(t.Context(), header, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return answer.(channel.Receipt)
}

func TestTheDocumentedExamples(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "hooks.md"))
	if err != nil {
		t.Fatal(err)
	}
	for name, example := range map[string]struct {
		header    http.Header
		bad, good string
	}{
		"alerts":    {bearer, "firing", "resolved"},
		"buildkite": {http.Header{"X-Buildkite-Token": {secret}}, "failed", "passed"},
	} {
		t.Run(name, func(t *testing.T) {
			found := regexp.MustCompile(`(?s)(\[hooks\.` + name + "\\].*?)```\n\n```json(.*?)```\n\nThis gives the summary `(.*?)`").FindStringSubmatch(string(page))
			cfg, err := config.Parse("hooks.md", []byte(found[1]))
			if err != nil {
				t.Fatal(err)
			}
			hook, hub := open(t, name, cfg.Hooks[name])
			first, again := post(t, hook, example.header, found[2]), post(t, hook, example.header, found[2])
			over := post(t, hook, example.header, strings.ReplaceAll(found[2], example.bad, example.good))
			if !first.Woke || !again.Duplicate || over.Duplicate || over.Woke || over.ThreadID != first.ThreadID {
				t.Errorf("first %+v, repeat %+v, recovery %+v", first, again, over)
			}
			events := hub.Events()
			if e := events[0]; e.Summary != found[3] || e.URL == "" || string(e.Body) != found[2] || e.Source != name || events[1].Gate != record.Tell {
				t.Errorf("stored %+v", events)
			}
		})
	}
}

func TestOnlyAuthenticDeliveriesAreStored(t *testing.T) {
	signer, _ := standardwebhooks.NewWebhook(secret)
	sign := func(at time.Time, body string) http.Header {
		signature, _ := signer.Sign("msg_1", at, []byte(body))
		return http.Header{"Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {strconv.FormatInt(at.Unix(), 10)}, "Webhook-Signature": {"v1,b2xk " + signature}}
	}
	signed, hub := open(t, "ci", config.Hook{Secret: "env:S"})
	tokened, _ := open(t, "ci", config.Hook{Token: "env:T"})
	for name, c := range map[string]struct {
		hook   *webhook.Channel
		header http.Header
	}{
		"unsigned":          {signed, nil},
		"another body":      {signed, sign(time.Now(), "[]")},
		"old":               {signed, sign(time.Now().Add(-time.Hour), "{}")},
		"secret as a token": {signed, bearer},
		"no token":          {tokened, nil},
		"wrong token":       {tokened, http.Header{"Authorization": {"Bearer " + secret[1:]}}},
	} {
		if _, err := c.hook.Receive(t.Context(), c.header, []byte("{}")); !errors.Is(err, channel.ErrSignature) {
			t.Errorf("%s: %v", name, err)
		}
	}
	post(t, signed, sign(time.Now(), "{}"), "{}")
	if again := post(t, signed, sign(time.Now().Add(time.Minute), "{}"), "{}"); !again.Duplicate || len(hub.Events()) != 1 {
		t.Errorf("a retry gave %+v", again)
	}
}

func TestMissingFieldsLoseNothing(t *testing.T) {
	hook, hub := open(t, "ci", config.Hook{Token: "env:T", Thread: "{{a.b}}", Summary: "got {{a.b}}", Dedupe: "x{{id}}", URL: "{{a}}"})
	bodies := []string{`{"other": 1}`, `{"other": 1}`, `{"a": "javascript:x", "id": null}`, "\uFEFF[1]", `"text"`, `null`}
	for _, body := range bodies {
		post(t, hook, bearer, body)
	}
	events := hub.Events()
	if len(events) != len(bodies) || events[0].Summary != `got ? {"other":1}` {
		t.Fatalf("stored %+v", events)
	}
	for _, e := range events {
		if e.Thread.Key != "ci:" || e.URL != "" || !e.Receipt.Woke {
			t.Errorf("stored %+v", e)
		}
	}
}

func TestTemplates(t *testing.T) {
	const body = `{"id": 12345678901234567890, "ok": false, "blank": "", "tags": {"service.name": "shop"}, "list": [{"n": 1}, {}, {"n": 3}], "sly": "{{id}}\n<b>"}`
	for template, want := range map[string]string{
		"{{ id }} {{ok}}":             "12345678901234567890 false",
		"{{gone | blank | list.2.n}}": "3",
		"{{list.*.n}}":                "1, 3",
		"{{tags.service.name}}":       "shop",
		"{{list.0}}":                  `{"n":1}`,
		"{{sly}}":                     "{{id}} <b>",
	} {
		hook, hub := open(t, "ci", config.Hook{Token: "env:T", Summary: template})
		post(t, hook, bearer, body)
		if got := hub.Events()[0].Summary; got != want {
			t.Errorf("%s gave %q, want %q", template, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	hook, hub := open(t, "ci", config.Hook{Token: "env:T"})
	for _, body := range []string{"", "a=b", "{} {}", strings.Repeat("[", 1e5)} {
		if _, err := hook.Receive(t.Context(), bearer, []byte(body)); !errors.Is(err, channel.ErrMalformed) {
			t.Errorf("%.10q: %v", body, err)
		}
	}
	full := errors.New("disk full")
	hub.Fail(full)
	if _, err := hook.Receive(t.Context(), bearer, []byte("{}")); !errors.Is(err, full) {
		t.Errorf("an event that was not stored gave %v", err)
	}
}
