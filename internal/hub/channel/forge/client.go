package forge

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	maxAnswer   = 32 << 20
	requestTime = 30 * time.Second
	// reactionTime is short because replies queue behind reactions.
	reactionTime = 5 * time.Second
	// maxRequests lets deliveries, which cannot wait, overlap a little. Polling
	// and writing each make one request at a time.
	maxRequests = 4
)

// A Client calls one service's REST API. A token goes to that API's host and
// nowhere else. Its errors are [channel.RateLimited], [channel.Permanent], or
// worth another try.
type Client struct {
	// WriteGap is the least time between two writes.
	WriteGap time.Duration
	// Reacting counts the reactions that are under way.
	Reacting sync.WaitGroup

	service string
	base    *url.URL
	header  http.Header
	http    *http.Client
	slots   chan struct{}
	// nextWrite holds the time of the next write while none is under way.
	nextWrite chan time.Time

	mu        sync.Mutex
	heldUntil time.Time
}

// NewClient returns a client that sends header with each request under base.
func NewClient(service, base string, header http.Header) (*Client, error) {
	root, err := url.Parse(base)
	if err != nil {
		return nil, fmt.Errorf("read %s's api_url: %w", service, err)
	}
	c := &Client{
		WriteGap: time.Second, service: service, base: root, header: header,
		slots: make(chan struct{}, maxRequests), nextWrite: make(chan time.Time, 1),
	}
	c.http = &http.Client{CheckRedirect: channel.Redirect}
	c.nextWrite <- time.Time{}
	return c, nil
}

// A Request is one call. Its zero Method is GET.
type Request struct {
	Method string
	// Path follows the API's root, and may have a query.
	Path  string
	Token string
	// ETag makes the request conditional.
	ETag string
	// Accept, if set, asks for another form of the answer.
	Accept string
	// Body is sent as JSON.
	Body any
	// Unpaced exempts a POST that creates no content from the gap between writes.
	Unpaced bool
}

// An Answer is what the headers of a successful call said.
type Answer struct {
	Header http.Header
	// Unchanged says that the request's ETag still holds.
	Unchanged bool
	// Next is the Path of the next page, if there is one.
	Next string
}

// Do makes a call and decodes its JSON into result, unless that is nil.
func (c *Client) Do(ctx context.Context, request Request, result any) (Answer, error) {
	if request.Body != nil && !request.Unpaced {
		done, err := c.turnToWrite(ctx)
		if err != nil {
			return Answer{}, err
		}
		defer done()
	}
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	response, err := c.open(ctx, request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{response.Header, response.StatusCode == http.StatusNotModified, nextPage(request.Path, response.Header)}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && result != nil && !answer.Unchanged {
		err = json.Unmarshal(body, result)
	}
	if err != nil {
		return Answer{}, fmt.Errorf("read %s's answer to %s (is api_url right?): %w", c.service, request, err)
	}
	return answer, nil
}

// React posts the reaction to a mention in the background, so that no delivery
// waits for it. It is tried once.
func (c *Client) React(ctx context.Context, repo string, post func(context.Context) error) {
	c.Reacting.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reactionTime)
		defer cancel()
		if err := post(ctx); err != nil {
			slog.Warn("could not react to a mention", "service", c.service, "repo", repo, "error", err)
		}
	})
}

// String names the call without its token or query.
func (r Request) String() string {
	path, _, _ := strings.Cut(r.Path, "?")
	return cmp.Or(r.Method, http.MethodGet) + " " + path
}

func (c *Client) turnToWrite(ctx context.Context) (done func(), err error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case turn := <-c.nextWrite:
		if !sleep.For(ctx, time.Until(turn)) {
			c.nextWrite <- turn
			return nil, ctx.Err()
		}
		return func() { c.nextWrite <- time.Now().Add(c.WriteGap) }, nil
	}
}

func (c *Client) open(ctx context.Context, request Request) (*http.Response, error) {
	out, err := c.build(ctx, request)
	if err != nil {
		return nil, channel.Permanent{Err: err}
	}
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if wait := c.holdOff(0); wait > 0 {
		return nil, channel.RateLimited{Wait: wait}
	}
	response, err := c.http.Do(out)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The URL of a redirect is left out, since it may be signed.
		return nil, fmt.Errorf("reach %s for %s: %w", c.service, request, failure.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode < 300 || response.StatusCode == http.StatusNotModified {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(request, response)
}

func (c *Client) build(ctx context.Context, request Request) (*http.Request, error) {
	var body bytes.Buffer
	if request.Body != nil {
		if err := json.NewEncoder(&body).Encode(request.Body); err != nil {
			return nil, err
		}
	}
	out, err := http.NewRequestWithContext(ctx, request.Method, c.base.String()+request.Path, &body)
	if err != nil {
		return nil, err
	}
	out.Header = c.header.Clone()
	out.Header.Set("User-Agent", "earshot")
	out.Header.Set("Authorization", "Bearer "+request.Token)
	if request.Body != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	if request.Accept != "" {
		out.Header.Set("Accept", request.Accept)
	}
	if request.ETag != "" {
		out.Header.Set("If-None-Match", request.ETag)
	}
	return out, nil
}

// holdOff extends the pause in requests to at least wait, and returns what is left of it.
func (c *Client) holdOff(wait time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if until := now.Add(wait); until.After(c.heldUntil) {
		c.heldUntil = until
	}
	return c.heldUntil.Sub(now)
}

// nextPage takes only the query of the link, so that no answer can send the
// token elsewhere.
func nextPage(path string, header http.Header) string {
	for link := range strings.SplitSeq(header.Get("Link"), ",") {
		target, relation, _ := strings.Cut(link, ";")
		next, err := url.Parse(strings.Trim(target, " <>"))
		if err == nil && strings.Contains(relation, `rel="next"`) {
			path, _, _ = strings.Cut(path, "?")
			return path + "?" + next.RawQuery
		}
	}
	return ""
}

// A Refusal is an answer with a failing status.
type Refusal struct {
	Status int
	// Needs has the permissions that GitHub would accept for a call that it forbids, such as "checks=read".
	Needs string
	text  string
}

func (r Refusal) Error() string { return r.text }

// Is matches [channel.ErrDenied].
func (r Refusal) Is(target error) bool {
	return target == channel.ErrDenied && (r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden)
}

// Status returns the HTTP status behind err, or 0.
func Status(err error) int {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.Status
}

// IsPermanent reports whether another try would fail in the same way.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[channel.Permanent](err)
	return ok
}

var advice = map[int]string{
	http.StatusMovedPermanently: "; the repository has moved, so use its new name",
	http.StatusUnauthorized:     "; the token or key is wrong or has expired, so set a new one",
	http.StatusForbidden:        "; check the token's permissions",
	http.StatusNotFound:         "; it does not exist, or the token may not see it",
}

func (c *Client) refusal(request Request, response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	var said struct{ Message, Error, Errors json.RawMessage }
	_ = json.Unmarshal(body, &said) // a proxy's page says nothing that the status does not
	detail := record.Line(strings.ReplaceAll(fmt.Sprintf("%s %s %s", said.Message, said.Error, said.Errors), `"`, ""), 300)
	status := response.StatusCode
	if wait := limitedFor(response, detail); wait > 0 {
		return channel.RateLimited{Wait: c.holdOff(wait)}
	}
	err := Refusal{Status: status, text: fmt.Sprintf("%s answered %s with %d (%s)%s",
		c.service, request, status, cmp.Or(detail, http.StatusText(status)), advice[status])}
	if needs := record.Line(response.Header.Get("X-Accepted-GitHub-Permissions"), 100); needs != "" && status == http.StatusForbidden {
		err.Needs, err.text = needs, err.text+", as this needs "+needs
	}
	if status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict {
		return err
	}
	return channel.Permanent{Err: err}
}

// limitedFor returns the wait that a refusal asks for, or 0 if it is no rate limit.
func limitedFor(response *http.Response, detail string) time.Duration {
	if response.StatusCode != http.StatusForbidden && response.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	header := func(name string) string { return cmp.Or(response.Header.Get("X-"+name), response.Header.Get(name)) }
	within := func(wait time.Duration) time.Duration { return min(max(wait, time.Second), time.Hour) }
	if seconds, err := strconv.ParseInt(header("Retry-After"), 10, 32); err == nil {
		return within(time.Duration(seconds) * time.Second)
	}
	if reset, err := strconv.ParseInt(header("RateLimit-Reset"), 10, 64); err == nil && header("RateLimit-Remaining") == "0" {
		return within(time.Unix(reset, 0).Sub(ServerTime(response.Header)))
	}
	if response.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(detail), "rate limit") {
		return time.Minute
	}
	return 0
}

// ServerTime is the time of an answer by the service's clock, which ours may not match.
func ServerTime(header http.Header) time.Time {
	if at, err := http.ParseTime(header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}
