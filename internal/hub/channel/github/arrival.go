package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// An arrival is one event on its way to the hub. Polling builds the same
// payloads that webhooks bring, so both take the same path from here.
type arrival struct {
	envelope
	channel *Channel
	memory  *forge.Memory
	repo    string
	name    string
	raw     []byte
	// delivery keys an event that has no identity of its own. Polling has none.
	delivery string
	// lookups bounds requests to GitHub. Storing the event outlives it.
	lookups context.Context
}

func (c *Channel) arrival(ctx context.Context, name string, common envelope, raw []byte) *arrival {
	repo := common.Repository.FullName
	memory := forge.NewMemory(ctx, c.hub, Source, repo)
	return &arrival{envelope: common, channel: c, memory: memory, repo: repo, name: name, raw: raw, lookups: ctx}
}

func (in *arrival) polled() bool { return in.delivery == "" }

func (in *arrival) missing(field string) error {
	return forge.Malformed("a %s event needs a valid %s", in.name, field)
}

// event starts an event that is only stored.
func (in *arrival) event(kind string, thread channel.Thread, why string) channel.Event {
	return channel.Event{
		Kind: record.Kind(kind), Key: in.delivery, Thread: thread, Author: in.Sender.Login,
		Body: in.raw, Gate: record.StoreOnly, Why: why,
	}
}

// actor names the sender in a summary.
func (in *arrival) actor() string { return cmp.Or(in.Sender.Login, "Someone") }

// fetch looks something up, if there is a token, and reports whether it was found.
func (in *arrival) fetch(result any, format string, args ...any) bool {
	return in.channel.auth != nil && in.succeeded(in.channel.get(in.lookups, in.repo, fmt.Sprintf(format, args...), result))
}

// succeeded handles a lookup's error. A delivery comes once, so it goes on
// with what it has; a poll fails and comes back.
func (in *arrival) succeeded(err error) bool {
	if err != nil && in.polled() && !forge.IsPermanent(err) {
		in.memory.Err = cmp.Or(in.memory.Err, err)
	} else if err != nil {
		slog.Warn("a GitHub lookup failed", "repo", in.repo, "error", err)
	}
	if refusal, _ := errors.AsType[forge.Refusal](err); refusal.Needs != "" {
		in.channel.warn(in.lookups, fmt.Errorf("look-ups in %s are refused, as the token lacks the permission %s", in.repo, refusal.Needs))
	}
	return err == nil
}

// self returns our own login. The last one known serves while GitHub is away.
func (in *arrival) self() string {
	if in.channel.auth == nil {
		return ""
	}
	login, err := in.channel.Login(in.lookups)
	if !forge.IsPermanent(err) { // the token of a workflow has no login
		in.succeeded(err)
	}
	return in.memory.Login(login)
}

func (in *arrival) isSelf(who user) bool {
	return who.Login != "" && strings.EqualFold(who.Login, in.self())
}

// replyTo returns an address in the repository, if replies can be sent.
func (in *arrival) replyTo(format string, args ...any) string {
	if in.channel.auth == nil {
		return ""
	}
	return in.repo + fmt.Sprintf(format, args...)
}

// home is the Thread for what concerns the repository or account as a whole.
func (in *arrival) home() channel.Thread {
	name := cmp.Or(in.repo, in.Organization.Login, "GitHub")
	return channel.Thread{Key: Source + ":" + strings.ToLower(name), Title: name, Repo: in.repo, General: true}
}
