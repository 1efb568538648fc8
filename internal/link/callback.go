package link

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/public"
)

// A Callback is the signed POST at the end of a job that was not the owner's. The
// job's runner sends it, so that it can reach just what the job could.
type Callback struct {
	Job       string      `json:"job"`
	Workspace string      `json:"workspace,omitempty"`
	URL       string      `json:"url"`
	Header    http.Header `json:"header"`
	Body      string      `json:"body"`
}

// A CallbackResult says what became of one try.
type CallbackResult struct {
	// Status and RetryAfter are the receiver's, if it answered.
	Status     int    `json:"status,omitempty"`
	RetryAfter string `json:"retry_after,omitempty"`
	// Pending says that its host waits for approval.
	Pending bool `json:"pending,omitempty"`
	// Refusal says why it will never be sent.
	Refusal string `json:"refusal,omitempty"`
}

// CallbackRoute returns the one of a workspace's services that a URL names, or ""
// for a host that may be public. It refuses any other.
func CallbackRoute(target *url.URL, services []string) (service string, err error) {
	host := public.HostPort(target.Scheme, target.Host)
	loopback := func(address string) string { return strings.Replace(address, "localhost:", "127.0.0.1:", 1) }
	if i := slices.IndexFunc(services, func(s string) bool { return loopback(s) == loopback(host) }); i >= 0 {
		return services[i], nil
	}
	if public.Name((&url.URL{Host: host}).Hostname()) {
		return "", nil
	}
	return "", fmt.Errorf("%.100q is not a public address, so neither this token's jobs nor their callbacks can reach it; "+
		`use a public host, or have the owner list a loopback one under [workspace], as in services = { receiver = "127.0.0.1:8080" }`, host)
}

func (r Remote) PostCallback(ctx context.Context, callback Callback) (CallbackResult, error) {
	return ask[CallbackResult](ctx, r, "PostCallback", callback)
}
