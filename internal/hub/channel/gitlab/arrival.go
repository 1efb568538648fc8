package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// An arrival is one event on its way to the hub.
type arrival struct {
	envelope
	channel  *Channel
	memory   *forge.Memory
	project  string
	raw      []byte
	delivery string
	// lookups bounds requests to GitLab. Storing the event outlives it.
	lookups context.Context
	// fetched has their answers by path, as each failed job of a pipeline needs the same.
	fetched map[string]json.RawMessage
}

// inProject returns an arrival with no event, by which what the API tells is read as a webhook would be.
func (c *Channel) inProject(ctx context.Context, project string) *arrival {
	memory := forge.NewMemory(ctx, c.hub, Source, project)
	return &arrival{channel: c, memory: memory, project: project, lookups: ctx, fetched: map[string]json.RawMessage{}}
}

func (in *arrival) missing(field string) error {
	return forge.Malformed("a %s event needs a valid %s", in.Kind, field)
}

// event starts an event that is only stored.
func (in *arrival) event(kind string, thread channel.Thread, why string) channel.Event {
	return channel.Event{Kind: record.Kind(kind), Key: in.delivery, Author: in.User.Username, Thread: thread,
		Body: in.raw, Gate: record.StoreOnly, Why: why}
}

// actor names the sender in a summary. Only a username ever counts for trust.
func (in *arrival) actor() string {
	return cmp.Or(in.User.Username, in.User.Name, in.UserName, "someone")
}

// fetch looks something up in the project, if there is a token, and reports whether it was found.
func (in *arrival) fetch(result any, format string, args ...any) bool {
	return in.fetchPath(result, projectPath(in.project)+fmt.Sprintf(format, args...))
}

func (in *arrival) fetchPath(result any, path string) bool {
	if in.channel.token == "" {
		return false
	}
	answer, known := in.fetched[path]
	if !known {
		if _, err := in.channel.call(in.lookups, forge.Request{Path: path}, &answer); err != nil {
			slog.Warn("a GitLab lookup failed", "project", in.project, "error", err)
		}
		in.fetched[path] = answer
	}
	return json.Unmarshal(answer, result) == nil
}

// self returns our own username. The last one known serves while GitLab is away.
func (in *arrival) self() string {
	login, _ := in.channel.Login(in.lookups)
	return in.memory.Login(login)
}

func (in *arrival) isSelf(username string) bool {
	return username != "" && strings.EqualFold(username, in.self())
}

// replyTo returns an address in the project, if replies can be sent.
func (in *arrival) replyTo(place string) string {
	if in.channel.token == "" {
		return ""
	}
	return in.project + place
}

// home is the Thread for what concerns the project as a whole.
func (in *arrival) home() channel.Thread {
	return channel.Thread{Key: in.memory.Key(""), Title: cmp.Or(in.project, "GitLab"), Repo: in.project, General: true}
}
