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
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// CallbackChannel is the outbox's name for [Callbacks].
const CallbackChannel = "callback"

const callbackTimeout = 20 * time.Second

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
	// Secret returns the signing secret: "whsec_" and base64.
	Secret func(context.Context) (string, error)
}

var callbackClient = &http.Client{
	Timeout:       callbackTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Send posts one callback. A repeat has the same webhook-id.
func (c Callbacks) Send(ctx context.Context, m channel.Message) (channel.Sent, error) {
	req, err := c.signed(ctx, m)
	if err != nil {
		return channel.Sent{}, err
	}
	resp, err := callbackClient.Do(req)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		// The URL may hold a token, and this error is stored.
		return channel.Sent{}, failed.Err
	} else if err != nil {
		return channel.Sent{}, err
	}
	defer resp.Body.Close()
	refused := fmt.Errorf("the receiver answered %s", resp.Status)
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	switch {
	case resp.StatusCode/100 == 2:
		return channel.Sent{}, nil
	case resp.StatusCode == http.StatusGone:
		return channel.Sent{}, channel.Permanent{Err: refused}
	case seconds > 0:
		return channel.Sent{}, channel.RateLimited{Wait: time.Duration(min(seconds, 3600)) * time.Second}
	}
	return channel.Sent{}, refused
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
