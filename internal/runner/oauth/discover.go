package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"earshot/internal/config"
)

const (
	discoveryTime = time.Minute
	maxIssuers    = 5
)

// A Server is an [mcp.NAME] section whose url and headers are resolved.
type Server struct {
	Name string
	config.MCPServer
}

// probe is a request that needs access and starts nothing, not even a session.
func (s Server) probe(ctx context.Context) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	if err != nil {
		return nil, bare(err)
	}
	for name, value := range s.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	return req, nil
}

// An authority is where and how to ask for a server's tokens.
type authority struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
}

// A finder reads the metadata of one server. The SDK's own readers stop at the first
// page that is no metadata, and refuse a resource that is the server's origin.
type finder struct {
	*Store
	server *url.URL
	client *http.Client
}

// errAbsent means that an address has no document.
var errAbsent = errors.New("has no metadata")

func (f finder) discover(ctx context.Context, server Server) (authority, error) {
	ctx, cancel := context.WithTimeout(ctx, discoveryTime)
	defer cancel()
	req, err := server.probe(ctx)
	if err != nil {
		return authority{}, err
	}
	resp, err := f.client.Do(req)
	if err != nil {
		return authority{}, fmt.Errorf("the server cannot be reached: %s", f.quote(bare(err).Error()))
	}
	resp.Body.Close()
	challenge := challengeOf(resp)
	resource, err := f.resource(ctx, strings.TrimSpace(challenge["resource_metadata"]))
	legacy := errors.Is(err, errAbsent)
	if legacy {
		// In revision 2025-03-26, a server is its own authorization server.
		home := f.server.Scheme + "://" + strings.ToLower(f.server.Host)
		resource.Resource, resource.AuthorizationServers = home+strings.TrimSuffix(f.server.EscapedPath(), "/"), []string{home}
	} else if err != nil {
		return authority{}, err
	}
	found := authority{resource: resource.Resource, scopes: scopesIn(challenge["scope"])}
	if len(found.scopes) == 0 {
		found.scopes = scopesIn(resource.ScopesSupported...)
	}
	var first error
	for _, issuer := range resource.AuthorizationServers[:min(len(resource.AuthorizationServers), maxIssuers)] {
		if found.AuthServerMeta, err = f.issuer(ctx, issuer); err == nil {
			return found, nil
		}
		first = cmp.Or(first, fmt.Errorf("the authorization server %s %w", f.quote(issuer), err))
	}
	switch {
	case !legacy || !errors.Is(first, errAbsent):
		return found, first
	case resp.StatusCode == http.StatusUnauthorized:
		return found, errors.New("the server wants a key, and publishes no OAuth metadata; give it one by headers or credentials")
	}
	return found, fmt.Errorf("the server asks for no login (it answered HTTP %d), and publishes no OAuth metadata", resp.StatusCode)
}

// resource reads the server's protected resource metadata, at the address that it named if it did.
func (f finder) resource(ctx context.Context, named string) (meta oauthex.ProtectedResourceMetadata, err error) {
	root := f.server.Scheme + "://" + f.server.Host + "/.well-known/oauth-protected-resource"
	path := f.server.EscapedPath()
	addresses := []string{root + strings.TrimSuffix(path, "/"), root}
	if len(path) > 1 && strings.HasSuffix(path, "/") {
		addresses = slices.Insert(addresses, 0, root+path)
	}
	if named != "" {
		addresses = slices.Insert(addresses, 0, named)
	}
	meta, err = firstDocument(ctx, f, addresses, func(m oauthex.ProtectedResourceMetadata) bool { return m.Resource != "" })
	switch {
	case err != nil:
		return meta, fmt.Errorf("the server %w", err)
	case !covers(meta.Resource, f.server):
		// Otherwise a server could have tokens for another one sent to it.
		return meta, fmt.Errorf("the server's metadata is that of %s; if you mean that server, make it the url", f.quote(meta.Resource))
	case len(meta.AuthorizationServers) == 0:
		return meta, errors.New("the server's metadata names no authorization server")
	}
	return meta, nil
}

// covers reports whether a resource is the server's address, or a folder above it.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && len(resource) <= maxAddress && origin(u) == origin(server) &&
		strings.HasPrefix(server.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

// issuer reads and checks the metadata of an authorization server.
func (f finder) issuer(ctx context.Context, issuer string) (*oauthex.AuthServerMeta, error) {
	if err := checkAddress(f.server, issuer); err != nil {
		return nil, fmt.Errorf("is refused: %w", err)
	}
	u, _ := url.Parse(issuer) // It was just checked.
	home, path := u.Scheme+"://"+u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
	meta, err := firstDocument(ctx, f, []string{
		home + "/.well-known/oauth-authorization-server" + path,
		home + "/.well-known/openid-configuration" + path,
		home + path + "/.well-known/openid-configuration",
	}, func(m oauthex.AuthServerMeta) bool { return m.Issuer != "" })
	switch {
	case err != nil:
		return nil, err
	case strings.TrimSuffix(meta.Issuer, "/") != strings.TrimSuffix(issuer, "/"):
		return nil, fmt.Errorf("has the metadata of another issuer, %s", f.quote(meta.Issuer))
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return nil, errors.New("does not offer PKCE with S256, which MCP requires")
	case meta.AuthorizationEndpoint == "" || meta.TokenEndpoint == "":
		return nil, errors.New("lacks an authorization_endpoint or a token_endpoint")
	}
	for _, endpoint := range []string{meta.AuthorizationEndpoint, meta.TokenEndpoint, meta.RegistrationEndpoint, meta.RevocationEndpoint} {
		if err := checkAddress(f.server, endpoint); err != nil && endpoint != "" {
			return nil, fmt.Errorf("names %s, which is refused: %w", f.quote(endpoint), err)
		}
	}
	return &meta, nil
}

// firstDocument tries the addresses in order. Many sites answer any path with a page or
// an error in JSON, so filled says whether a document is what was sought.
func firstDocument[T any](ctx context.Context, f finder, addresses []string, filled func(T) bool) (none T, failure error) {
	for _, address := range slices.Compact(addresses) {
		var document T
		data, err := f.get(ctx, address)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("has metadata that cannot be read, at %s: %s", f.quote(address), f.quote(bare(err).Error())))
			continue
		}
		// A field of another type than the standard's is passed over, and missed only if it is needed.
		if _ = json.Unmarshal(data, &document); filled(document) {
			return document, nil
		}
	}
	return none, cmp.Or(failure, errAbsent)
}

// get returns nothing if there is nothing at the address.
func (f finder) get(ctx context.Context, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := f.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch status := resp.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("it answered HTTP %d", status)
	case status != http.StatusOK:
		return nil, nil
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if len(data) > maxDocument {
		return nil, fmt.Errorf("it is over %d MiB", maxDocument>>20)
	}
	return data, err
}
