// Package webhook takes JSON from any source that can post it.
//
// [New] makes the hook for one [hooks.NAME] section. An authentic delivery is
// always stored whole, whatever fields it lacks.
package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

// Kind is the kind of every Trigger that a hook makes.
const Kind record.Kind = "webhook"

const (
	maxKey  = 200
	maxText = 16 << 10
)

// Channel is one named hook. It implements [channel.Hook].
type Channel struct {
	name    string
	cfg     config.Hook
	hub     channel.Hub
	resolve channel.Resolver
}

// New makes the hook that answers at /hooks/name.
func New(name string, cfg config.Hook, hub channel.Hub, resolve channel.Resolver) *Channel {
	return &Channel{name, cfg, hub, resolve}
}

// Receive stores an authentic delivery and answers with its receipt.
func (c *Channel) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if err := c.authenticate(ctx, header, body); err != nil {
		return nil, err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber() // a 64-bit ID must keep its digits
	var payload any
	if !json.Valid(body) || decoder.Decode(&payload) != nil {
		return nil, fmt.Errorf("%w: the body must be one JSON value", channel.ErrMalformed)
	}
	event := c.event(payload)
	event.Body = body
	if id := cmp.Or(header.Get(standardwebhooks.HeaderWebhookID), header.Get("Idempotency-Key")); event.Key == "" && id != "" {
		event.Key = "delivery:" + shorten(id)
	}
	return c.hub.Submit(ctx, event)
}

func (c *Channel) authenticate(ctx context.Context, header http.Header, body []byte) error {
	secret, err := c.resolve(ctx, cmp.Or(c.cfg.Secret, c.cfg.Token))
	if err != nil {
		return fmt.Errorf("read the secret of hooks.%s: %w", c.name, err)
	}
	if c.cfg.Secret == "" {
		return c.checkToken(header, secret)
	}
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return fmt.Errorf("hooks.%s.secret must be base64, with or without whsec_ before it: %w", c.name, err)
	}
	if err := verifier.Verify(body, header); err != nil {
		return fmt.Errorf("%w: %w", channel.ErrSignature, err)
	}
	return nil
}

func (c *Channel) checkToken(header http.Header, token string) error {
	name := cmp.Or(c.cfg.TokenHeader, "Authorization")
	given := header.Get(name)
	if scheme, rest, _ := strings.Cut(given, " "); strings.EqualFold(scheme, "Bearer") {
		given = rest
	}
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	if given == "" || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return fmt.Errorf("%w: the %s header does not hold this hook's token", channel.ErrSignature, name)
	}
	return nil
}

func (c *Channel) event(payload any) channel.Event {
	// Half a key would join events that have nothing in common.
	whole := func(template string) string {
		if text, missing := fill(template, payload); !missing {
			return text
		}
		return ""
	}
	var files sniff.Files
	// What a template fails to say, the payload itself may.
	words := func(template string) string {
		text, missing := fill(template, payload)
		if missing || template == "" {
			text += " " + show(payload)
		}
		return strings.TrimSpace(files.Lift(text))
	}
	text := words(c.cfg.Text)
	summary := c.name + ": " + text
	if c.cfg.Summary != "" {
		summary = words(c.cfg.Summary)
	}
	thread := whole(c.cfg.Thread)
	event := channel.Event{
		Source: c.name, Kind: Kind, Author: c.name, Trust: channel.Trusted,
		Thread: channel.Thread{
			Key:   c.name + ":" + shorten(thread),
			Title: record.Line(cmp.Or(whole(c.cfg.Title), c.name+" "+thread), record.MaxSummary),
		},
		Summary: record.Line(summary, record.MaxSummary),
		Text:    record.Head(text, maxText),
		Files:   files,
	}
	if key := whole(c.cfg.Dedupe); key != "" {
		event.Key = "fields:" + shorten(key)
	}
	if url := whole(c.cfg.URL); strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		event.URL = url
	}
	event.Gate, event.Why = c.gate(payload)
	return event
}

func (c *Channel) gate(payload any) (record.Gate, string) {
	gate := cmp.Or(record.Gate(c.cfg.Gate), record.Wake)
	if len(c.cfg.WakeWhen) == 0 {
		return gate, "the hook's gate"
	}
	for path, wanted := range c.cfg.WakeWhen {
		if !slices.ContainsFunc(pick(payload, path), func(value string) bool { return slices.Contains(wanted, value) }) {
			if gate == record.Wake {
				gate = record.Tell
			}
			return gate, "the hook's wake_when does not match"
		}
	}
	return record.Wake, "the hook's wake_when matches"
}

// shorten keeps a key fit for a database index, and distinct.
func shorten(key string) string {
	if len(key) <= maxKey && key == record.Storable(key) {
		return key
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
}
