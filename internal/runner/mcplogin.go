package runner

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"earshot/internal/runner/broker"
	"earshot/internal/runner/mcpclient"
	"earshot/internal/runner/oauth"
)

// addLogin lets a client use its server's login, and returns what closes both of its ways.
func (r *Runner) addLogin(user string, options *mcpclient.Options, closePlain func()) (closeBoth func()) {
	holder := serverHolder(options.Name+".login", user)
	address, _ := url.Parse(options.URL) // Resolved has checked it.
	terms := broker.Terms{Holder: holder, Login: options.Name, Named: []string{address.Scheme + "://" + address.Host}}
	options.Transport = &loginRoute{
		name: options.Name, logins: oauth.NewStore(r.options.Resolver, r.options.Secrets), plain: options.Transport,
		brokered: broker.NewTransport(r.confiner.Broker, terms),
	}
	release := r.confiner.Keep(holder)
	return func() {
		closePlain()
		release()
	}
}

// A loginRoute has the broker read a server's requests only if there is a token to add,
// or one is asked for. Any other server gets its requests unchanged.
type loginRoute struct {
	name            string
	logins          *oauth.Store
	plain, brokered http.RoundTripper
	// refused is how a login in another vault than the runner's is found.
	refused atomic.Bool
}

func (l *loginRoute) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.refused.Load() || l.logins.Has(l.name, req.URL) {
		return l.brokered.RoundTrip(req)
	}
	resp, err := l.plain.RoundTrip(req)
	if err != nil || !oauth.WantsLogin(resp) {
		return resp, err
	}
	resp.Body.Close()
	l.refused.Store(true)
	if req = req.Clone(req.Context()); req.GetBody != nil {
		req.Body, _ = req.GetBody() // It is in memory.
	}
	return l.brokered.RoundTrip(req)
}

// loginNeeds is what [Runner.LoginsNeeded] reports.
type loginNeeds struct {
	mu       sync.Mutex
	byServer map[string]bool
}

// noteLogin learns from a call's end whether its server needs a login.
func (run *callRun) noteLogin(err error) {
	needed := errors.Is(err, mcpclient.ErrLogin)
	if !needed && err != nil {
		return
	}
	if needed {
		// A session may be bound to whoever was logged in.
		run.servers.drop(func(other *openServer) bool { return other == run.server })
	}
	run.servers.needs.mu.Lock()
	defer run.servers.needs.mu.Unlock()
	if run.servers.needs.byServer == nil {
		run.servers.needs.byServer = map[string]bool{}
	}
	if name := run.call.Record().Server; run.options.Config.MCP[name].TakesLogin() {
		run.servers.needs.byServer[name] = needed
	}
}

// LoginsNeeded implements [link.MCP].
func (r *Runner) LoginsNeeded(context.Context) (map[string]bool, error) {
	r.servers.needs.mu.Lock()
	defer r.servers.needs.mu.Unlock()
	return maps.Clone(r.servers.needs.byServer), nil
}
