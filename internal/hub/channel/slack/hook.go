package slack

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	slackapi "github.com/slack-go/slack"

	"earshot/internal/hub/channel"
)

// Receive takes a delivery of the Events API, or a pressed button.
func (c *Channel) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if err := c.verify(ctx, header, body); err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		form, err := url.ParseQuery(string(body))
		if err == nil && form.Has("ssl_check") {
			return struct{}{}, nil
		}
		return struct{}{}, c.takePress(ctx, []byte(form.Get("payload")))
	}
	var setup struct{ Type, Challenge string }
	if json.Unmarshal(body, &setup) == nil && setup.Type == "url_verification" {
		return map[string]string{"challenge": setup.Challenge}, nil
	}
	receipt, err := c.takeEvent(ctx, body)
	if receipt.ID == "" {
		return struct{}{}, err
	}
	return receipt, err
}

func (c *Channel) verify(ctx context.Context, header http.Header, body []byte) error {
	if c.cfg.SigningSecret == "" {
		return fmt.Errorf("%w: slack.signing_secret is not set", channel.ErrSignature)
	}
	secret, err := c.resolve(ctx, c.cfg.SigningSecret)
	if err != nil {
		return fmt.Errorf("read slack.signing_secret: %w", err)
	}
	verifier, err := slackapi.NewSecretsVerifier(header, secret)
	if err != nil || secret == "" {
		return fmt.Errorf("%w: it is missing, or more than five minutes from this machine's clock", channel.ErrSignature)
	}
	if _, err := verifier.Write(body); err != nil || verifier.Ensure() != nil {
		return channel.ErrSignature // the library's error can hold the right signature
	}
	return nil
}
