package github

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// Receive checks a webhook's signature and stores its event. The answer is a
// [channel.Receipt].
func (c *Channel) Receive(ctx context.Context, header http.Header, body []byte) (any, error) {
	if err := c.verify(header.Get("X-Hub-Signature-256"), body); err != nil {
		return nil, err
	}
	name := header.Get("X-GitHub-Event")
	if !forge.IsName(name) {
		return nil, forge.Malformed("the X-GitHub-Event header must name the event")
	}
	body, err := unwrap(body)
	if err != nil {
		return nil, err
	}
	var common envelope
	if err := json.Unmarshal(body, &common); err != nil {
		return nil, forge.Malformed("the payload is not GitHub's JSON: %v", err)
	}
	repo := common.Repository.FullName
	if repo != "" && !isRepo(repo) {
		return nil, forge.Malformed("repository.full_name is not OWNER/REPO")
	}

	// GitHub does not try again, so the event is stored even if it hangs up.
	ctx = context.WithoutCancel(ctx)
	lookups, cancel := context.WithTimeout(ctx, forge.LookupTime)
	defer cancel()
	in := c.arrival(ctx, name, common, body)
	in.lookups = lookups
	in.delivery = "delivery:" + cmp.Or(record.Line(header.Get("X-GitHub-Delivery"), 100), fmt.Sprintf("%s:%x", name, sha256.Sum256(body)))

	handle, known := handlers[name]
	if !known {
		return in.other()
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return nil, forge.Malformed("the payload is not that of a %s event: %v", name, err)
	}
	if repo == "" {
		return nil, in.missing("repository")
	}
	return handle(in, p)
}

var handlers = map[string]func(*arrival, payload) (channel.Receipt, error){
	"pull_request":                (*arrival).pullRequest,
	"pull_request_review":         (*arrival).review,
	"pull_request_review_comment": (*arrival).reviewComment,
	"pull_request_review_thread":  (*arrival).reviewThread,
	"issues":                      (*arrival).issue,
	"issue_comment":               (*arrival).issueComment,
	"commit_comment":              (*arrival).commitComment,
	"check_run":                   (*arrival).checkRun,
	"check_suite":                 (*arrival).checkSuite,
	"workflow_job":                (*arrival).workflowJob,
	"workflow_run":                (*arrival).workflowRun,
	"status":                      (*arrival).status,
	"push":                        (*arrival).push,
	"release":                     (*arrival).release,
	"deployment_status":           (*arrival).deployment,
}

func (c *Channel) verify(signature string, body []byte) error {
	if c.secret == "" {
		return fmt.Errorf("%w: set webhook_secret under [github], and give the webhook the same secret", channel.ErrSignature)
	}
	if signature == "" {
		return fmt.Errorf("%w: X-Hub-Signature-256 is missing; give the webhook a secret on GitHub", channel.ErrSignature)
	}
	mac := hmac.New(sha256.New, []byte(c.secret))
	mac.Write(body)
	if !hmac.Equal([]byte(signature), []byte("sha256="+hex.EncodeToString(mac.Sum(nil)))) {
		return fmt.Errorf("%w: the webhook's secret differs from webhook_secret under [github]", channel.ErrSignature)
	}
	return nil
}

// unwrap returns the JSON of a body, which may be a form. It goes by the body,
// since that is signed and the content type is not.
func unwrap(body []byte) ([]byte, error) {
	if !isObject(body) {
		form, _ := url.ParseQuery(string(body)) // a broken form has no payload
		body = []byte(form.Get("payload"))
	}
	if !isObject(body) {
		return nil, forge.Malformed("the body is neither a JSON object nor a form with one in its payload field")
	}
	return body, nil
}

func isObject(body []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) }
