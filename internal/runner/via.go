package runner

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/via"
)

// StartModelCall implements [link.ModelCalls].
func (r *Runner) StartModelCall(ctx context.Context, call link.ModelCall) error {
	credential, err := r.credentialFor(ctx, call)
	if err != nil {
		return r.brokerFailure(err)
	}
	own, _, err := r.options.Config.Providers[call.Provider].Headers.Resolved(ctx, r.options.Resolver.Resolve)
	if err != nil {
		return r.refusal(cmp.Or(ctx.Err(), err))
	}
	// No job can have this holder, and so this lease: an ID has no colon.
	terms := broker.Terms{Holder: "via:" + call.Provider, Credentials: []string{credential}}
	transport, _ := r.transports.LoadOrStore(call.Provider, broker.NewTransport(r.confiner.Broker, terms))
	return r.refusal(r.modelCalls.Start(call, own, via.Masked{RoundTripper: transport.(http.RoundTripper), Secrets: r.options.Secrets}))
}

// credentialFor goes by this runner's own configuration. The broker's rules bind
// the path; the address is checked here, since the broker would put any other
// host to an approver, and approvals come from the hub.
func (r *Runner) credentialFor(ctx context.Context, call link.ModelCall) (string, error) {
	name := r.options.Config.Providers[call.Provider].Credential
	if name == "" {
		return "", fmt.Errorf("it has no credential for this provider; "+
			"in its configuration, set credential under [providers.%.80s]", call.Provider)
	}
	info, err := r.confiner.Broker.Describe(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(info.Credentials, func(c link.Credential) bool { return c.Name == name })
	if i < 0 {
		return "", fmt.Errorf("its broker has no credential %s; add [credentials.%[1]s] to the broker's configuration", name)
	}
	if base := info.Credentials[i].URL; !strings.HasPrefix(call.URL, base+"/") {
		return "", fmt.Errorf("its credential %s is for %s, and the call is to %.200s; "+
			"make the credential's url and the provider's base_url agree", name, base, call.URL)
	}
	// The broker's answer to a missing value would read as an outage.
	if own, ok := r.options.Config.Credentials[name]; ok && r.options.Config.Broker.Socket == "" {
		if _, err := r.options.Resolver.Resolve(ctx, own.Value); err != nil {
			return "", cmp.Or(ctx.Err(), fmt.Errorf("it cannot read the credential %s: %w", name, err))
		}
	}
	return name, nil
}

// ReadModelCall implements [link.ModelCalls].
func (r *Runner) ReadModelCall(ctx context.Context, req link.ModelRead) (link.ModelPart, error) {
	part, err := r.modelCalls.Read(ctx, req)
	if part.Last {
		part.Broken, part.Refused = r.workspaces.Sanitize(part.Broken), r.workspaces.Sanitize(part.Refused)
	}
	return part, r.refusal(err)
}

// EndModelCall implements [link.ModelCalls].
func (r *Runner) EndModelCall(_ context.Context, id string) error {
	r.modelCalls.End(id)
	return nil
}
