package gitlab

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// Receive checks a webhook's token or signature and stores its event. The
// answer is a [channel.Receipt].
func (c *Channel) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if err := c.verify(header, body); err != nil {
		return nil, err
	}
	in := &arrival{channel: c, raw: body, fetched: map[string]json.RawMessage{}}
	if err := json.Unmarshal(body, &in.envelope); err != nil {
		return nil, forge.Malformed("the body is not GitLab's JSON: %v", err)
	}
	if in.Kind = cmp.Or(in.Kind, in.EventName); !forge.IsName(in.Kind) {
		return nil, forge.Malformed("object_kind must name the event; leave the webhook's custom template empty")
	}
	in.project, in.User.Username = in.path(), cmp.Or(in.User.Username, in.Username)
	if in.project != "" && !projectName().MatchString(in.project) {
		return nil, forge.Malformed("project.path_with_namespace is not a project's path")
	}
	// An older GitLab sends no ID that outlasts a retry, but the same bytes.
	id := cmp.Or(header.Get("Idempotency-Key"), header.Get("Webhook-Id"), fmt.Sprintf("%x", sha256.Sum256(body)))
	in.delivery = "delivery:" + record.Line(id, 100)

	// The event is stored even if GitLab hangs up.
	ctx = context.WithoutCancel(ctx)
	in.memory = forge.NewMemory(ctx, c.hub, Source, in.project)
	var cancel context.CancelFunc
	in.lookups, cancel = context.WithTimeout(ctx, forge.LookupTime)
	defer cancel()
	if handle, known := handlers[in.Kind]; known {
		return handle(in)
	}
	// The prefix keeps a name of GitLab's from being taken for one of the hub's kinds.
	event := in.event("gitlab_"+in.Kind, in.home(), "Earshot does not act on this type of event")
	event.Summary = fmt.Sprintf("%s event in %s, by %s", forge.Words(in.Kind), event.Thread.Title, in.actor())
	return in.memory.Submit(event)
}

type handler = func(*arrival) (channel.Receipt, error)

var handlers = map[string]handler{
	"merge_request": decoded(requestHandler.handle),
	"issue":         decoded(issueHandler.handle),
	"note":          decoded((*arrival).note),
	"pipeline":      decoded((*arrival).pipeline),
	"build":         decoded((*arrival).job),
	"push":          decoded((*arrival).push),
	"tag_push":      decoded((*arrival).push),
	"deployment":    decoded((*arrival).deployment),
	"release":       decoded((*arrival).release),
}

func decoded[T any](handle func(*arrival, T) (channel.Receipt, error)) handler {
	return func(in *arrival) (channel.Receipt, error) {
		var payload T
		if err := json.Unmarshal(in.raw, &payload); err != nil {
			return channel.Receipt{}, forge.Malformed("the body is not that of a %s event: %v", in.Kind, err)
		}
		if in.project == "" {
			return channel.Receipt{}, in.missing("project")
		}
		return handle(in, payload)
	}
}

// verify asks for every proof that is configured, so that the weaker cannot
// stand in for the stronger.
func (c *Channel) verify(header http.Header, body []byte) error {
	if c.secret == "" && c.signer == nil {
		return fmt.Errorf("%w: set webhook_secret or signing_token under [gitlab], and give the webhook the same", channel.ErrSignature)
	}
	if c.secret != "" && subtle.ConstantTimeCompare([]byte(header.Get("X-Gitlab-Token")), []byte(c.secret)) != 1 {
		return fmt.Errorf("%w: the webhook's secret token differs from webhook_secret under [gitlab]", channel.ErrSignature)
	}
	if c.signer != nil {
		if err := c.signer.Verify(body, header); err != nil {
			return fmt.Errorf("%w: check signing_token under [gitlab], and this machine's clock: %w", channel.ErrSignature, err)
		}
	}
	return nil
}
