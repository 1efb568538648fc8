package runner

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/broker"
)

const (
	callbackTimeout = 20 * time.Second
	// callbackHolder, before a job's ID, names the lease of its callback. The
	// job's own ends with the job.
	callbackHolder = "callback-of-"
)

// PostCallback implements [link.Jobs].
func (r *Runner) PostCallback(ctx context.Context, callback link.Callback) (link.CallbackResult, error) {
	req, err := http.NewRequest(http.MethodPost, callback.URL, strings.NewReader(callback.Body))
	if err != nil || disk.CheckID(callback.Job) != nil {
		return link.CallbackResult{Refusal: "the callback is malformed"}, nil
	}
	req.Header = callback.Header
	service, err := link.CallbackRoute(req.URL, r.services(callback.Workspace))
	if err != nil {
		return link.CallbackResult{Refusal: err.Error()}, nil
	}
	if service == "" {
		result, err := r.postThroughBroker(ctx, callbackHolder+callback.Job, req)
		return result, r.brokerFailure(err)
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", service)
	}
	result, err := post(ctx, req, &http.Transport{DisableKeepAlives: true, DialContext: dial})
	return result, r.refusal(err)
}

// services returns the loopback addresses among those of a workspace.
func (r *Runner) services(name string) (addresses []string) {
	source, _ := r.workspaces.Source(name) // an unknown one has none
	for _, address := range source.Services {
		if !filepath.IsAbs(strings.TrimPrefix(address, "unix:")) {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

func (r *Runner) postThroughBroker(ctx context.Context, holder string, req *http.Request) (link.CallbackResult, error) {
	asking := func(a broker.Ask) bool { return a.Holder == holder }
	if r.brokerAsks(ctx, asking) {
		return link.CallbackResult{Pending: true}, nil
	}
	transport, err := r.confiner.Transport(ctx, holder)
	if err != nil {
		return link.CallbackResult{}, err
	}
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
		return refusalIn(resp)
	}
	result, err := post(ctx, req, transport)
	if refused, ok := errors.AsType[brokerRefusal](err); ok {
		result, err = link.CallbackResult{Refusal: r.workspaces.Sanitize(refused.Error())}, nil
	} else if err != nil && r.brokerAsks(ctx, asking) {
		return link.CallbackResult{Pending: true}, nil
	}
	if result.Refusal != "" || result.Status/100 == 2 {
		_ = r.confiner.Revoke(ctx, holder) // failing that, it runs out
	}
	return result, err
}

// brokerAsks reports whether the broker is known to wait for such an answer.
func (r *Runner) brokerAsks(ctx context.Context, match func(broker.Ask) bool) bool {
	snapshot, _ := r.confiner.Broker.Watch(ctx, "") // the next call of the broker fails too
	return slices.ContainsFunc(snapshot.Asks, match)
}

// post follows no redirect, as it uses no client.
func post(ctx context.Context, req *http.Request, transport *http.Transport) (link.CallbackResult, error) {
	ctx, cancel := context.WithTimeout(ctx, callbackTimeout)
	defer cancel()
	if password, _ := req.URL.User.Password(); req.URL.User != nil {
		req.SetBasicAuth(req.URL.User.Username(), password)
	}
	resp, err := transport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return link.CallbackResult{}, err
	}
	defer resp.Body.Close()
	return link.CallbackResult{Status: resp.StatusCode, RetryAfter: record.Head(resp.Header.Get("Retry-After"), 20)}, refusalIn(resp)
}

// A brokerRefusal is one that another try would get too.
type brokerRefusal struct{ error }

// refusalIn returns an error if an answer is the broker's own.
func refusalIn(resp *http.Response) error {
	reason := resp.Header.Get(broker.RefusalHeader)
	if reason == "" {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 1000)) // any part of it is better than none
	err := errors.New(record.Line(string(text), 300))
	switch {
	case reason == "denied":
		return brokerRefusal{errors.New("an approver denied it")}
	case resp.StatusCode == http.StatusForbidden && reason != "approval_pending" && reason != "no_lease":
		return brokerRefusal{err}
	}
	return err
}
