package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// CallbackChannel is the outbox's name for [Callbacks].
const CallbackChannel = "callback"

const (
	callbackTimeout = 20 * time.Second
	// approvalPause is between looks at a callback that waits for approval. An answer cuts it short.
	approvalPause = time.Minute
)

func queueCallback(tx *store.Tx, job record.Job, target string) error {
	payload, err := json.Marshal(struct {
		Type      record.Kind `json:"type"`
		Timestamp *time.Time  `json:"timestamp"`
		record.Job
	}{kindOfEnd(job), job.Ended, job})
	if err != nil {
		return err
	}
	return outbox.Queue(tx, outbox.Item{
		To: record.Address{Channel: CallbackChannel, To: target}, ThreadID: job.ThreadID, RecordID: job.ID, Payload: string(payload),
	})
}

// Callbacks posts the ends of jobs, signed as Standard Webhooks.
type Callbacks struct {
	DB      *store.DB
	Runners *runners.Registry
	// Secret returns the signing secret: "whsec_" and base64.
	Secret func(context.Context) (string, error)
}

var callbackClient = &http.Client{
	Timeout:       callbackTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Send posts one callback. A repeat has the same webhook-id.
func (c Callbacks) Send(ctx context.Context, m channel.Message) (_ channel.Sent, err error) {
	if m.To, err = c.DB.Unseal(c.DB.Read(ctx), m.To); errors.Is(err, store.ErrSealLost) {
		return channel.Sent{}, channel.Permanent{Err: errors.New("its URL can no longer be read")}
	} else if err != nil {
		return channel.Sent{}, err
	}
	result, err := c.post(ctx, m)
	if err != nil {
		return channel.Sent{}, err
	}
	refused := fmt.Errorf("the receiver answered %d %s", result.Status, http.StatusText(result.Status))
	seconds, _ := strconv.Atoi(result.RetryAfter)
	switch {
	case result.Pending:
		return channel.Sent{}, channel.RateLimited{Wait: approvalPause}
	case result.Refusal != "":
		return channel.Sent{}, channel.Permanent{Err: errors.New(result.Refusal)}
	case result.Status/100 == 2:
		return channel.Sent{}, nil
	case result.Status == http.StatusGone:
		return channel.Sent{}, channel.Permanent{Err: refused}
	case seconds > 0:
		return channel.Sent{}, channel.RateLimited{Wait: time.Duration(min(seconds, 3600)) * time.Second}
	}
	return channel.Sent{}, refused
}

// post sends the owner's callback from here, and has the job's runner send any other.
func (c Callbacks) post(ctx context.Context, m channel.Message) (result link.CallbackResult, err error) {
	req, err := c.signed(ctx, m)
	if err != nil {
		return result, err
	}
	r, callback := c.DB.Read(ctx), link.Callback{URL: m.To, Header: req.Header, Body: m.Text}
	var place runners.Place
	var byOwner bool
	err = store.Scan(r, []any{&callback.Job, &byOwner, &place.Runner, &place.Workspace},
		`SELECT j.id, j.by_owner, j.runner, j.workspace FROM outbox o JOIN jobs j ON j.id = o.record_id WHERE o.id = $1`, m.ID)
	if err != nil {
		return result, err
	}
	if byOwner {
		return postDirectly(req)
	}
	if place.Runner == "" {
		if place, err = runners.Pick(r, place.Workspace, ""); err != nil {
			return result, err
		}
	}
	runner, err := c.Runners.Get(place.Runner)
	if err != nil {
		return result, err
	}
	callback.Workspace = place.Workspace
	return runner.PostCallback(ctx, callback)
}

func postDirectly(req *http.Request) (link.CallbackResult, error) {
	resp, err := callbackClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a token, and this error is stored.
		return link.CallbackResult{}, failed.Err
	} else if err != nil {
		return link.CallbackResult{}, err
	}
	defer resp.Body.Close()
	return link.CallbackResult{Status: resp.StatusCode, RetryAfter: resp.Header.Get("Retry-After")}, nil
}

func (c Callbacks) signed(ctx context.Context, m channel.Message) (*http.Request, error) {
	secret, err := c.Secret(ctx)
	if err != nil {
		return nil, err
	}
	signer, err := webhooks.NewWebhook(secret)
	if err != nil {
		return nil, channel.Permanent{Err: errors.New(`the secret under [callbacks] must be "whsec_" followed by base64`)}
	}
	now := time.Now()
	signature, err := signer.Sign(m.ID, now, []byte(m.Text))
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, m.To, strings.NewReader(m.Text))
	if err != nil {
		return nil, channel.Permanent{Err: errors.New("the callback URL is malformed")}
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(webhooks.HeaderWebhookID, m.ID)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, signature)
	return req, nil
}
