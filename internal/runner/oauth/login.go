package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"
)

// A Person is who logs in.
type Person struct {
	// Open is given the address to visit, and Tell anything else to know.
	Open func(address string)
	Tell func(line string)
	// Pasted has lines with the address that a browser on another machine ended on.
	Pasted io.Reader
}

// Login runs the authorization flow and stores the grant. An earlier one stays in force until then.
func (s *Store) Login(ctx context.Context, transport http.RoundTripper, server Server, person Person) error {
	address, err := url.Parse(server.URL)
	if err != nil {
		return bare(err)
	}
	earlier, err := s.load(server.Name)
	if err != nil && !errors.Is(err, errDamaged) {
		return err
	}
	client := guarded(transport, address)
	found, err := finder{s, address, client}.discover(ctx, server)
	if err != nil {
		return err
	}
	if earlier != nil && server.ClientID == earlier.ClientID && earlier.Issuer != found.Issuer {
		return fmt.Errorf("client_id is one of %s, and the server now names %s; if that is right, run `earshot mcp logout %s` first",
			s.quote(earlier.Issuer), s.quote(found.Issuer), server.Name)
	}
	g := &grant{
		Version: grantVersion, Server: fingerprint(address), Resource: found.resource,
		Issuer: found.Issuer, TokenURL: found.TokenEndpoint, RevokeURL: found.RevocationEndpoint,
		ClientID: server.ClientID, SecretRef: server.ClientSecret,
	}
	if !earlier.isFor(address) || earlier.Issuer != found.Issuer {
		earlier = &grant{}
	}
	g.Scopes = chooseScopes(server, found, earlier, person)
	back, err := listen(server.RedirectURL)
	if err != nil {
		return err
	}
	defer back.close()
	if err := s.register(ctx, client, server.Name, found, back.address.String(), g); err != nil {
		return err
	}
	if err := s.authorize(ctx, client, found, back, person, g); err != nil {
		return err
	}
	replaced, err := s.replace(ctx, server.Name, g)
	if err != nil {
		return err
	}
	back.succeeded = true
	// Of one client, some issuers revoke all tokens at once, the new ones too.
	if replaced != nil && replaced.ClientID != g.ClientID && replaced.RevokeURL != "" {
		_ = s.revoke(ctx, transport, replaced) // Nobody holds those tokens any more.
	}
	return nil
}

func (s *Store) replace(ctx context.Context, name string, g *grant) (replaced *grant, err error) {
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer unlock()
	replaced, _ = s.load(name) // One that cannot be read is only written over.
	return replaced, s.save(name, g)
}

const offline = "offline_access"

// chooseScopes keeps what an earlier login had, and adds what it was found to lack.
func chooseScopes(server Server, found authority, earlier *grant, person Person) []string {
	scopes := union(found.scopes, earlier.Scopes, earlier.Missing)
	if server.Scopes != nil {
		scopes = server.Scopes
		if left := slices.DeleteFunc(earlier.Missing, func(scope string) bool { return slices.Contains(scopes, scope) }); len(left) > 0 {
			person.Tell(fmt.Sprintf("The server has asked for %s, which scopes in [mcp.%s] leaves out.", strings.Join(left, " "), server.Name))
		}
	}
	// Alone, it would take the place of the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(found.ScopesSupported, offline) {
		return union(scopes, []string{offline})
	}
	return scopes
}

// register gives the grant a client, unless the owner has, and settles how that proves itself.
func (s *Store) register(ctx context.Context, client *http.Client, name string, found authority, redirect string, g *grant) error {
	const none, inForm, basic = "none", "client_secret_post", "client_secret_basic"
	methods := found.TokenEndpointAuthMethodsSupported
	if g.ClientID != "" {
		g.Basic = g.SecretRef != "" && !slices.Contains(methods, inForm)
		return nil
	}
	byHand := fmt.Sprintf("register a client there with the redirect http://127.0.0.1:7413/callback, "+
		"and set client_id, redirect_url and any client_secret in [mcp.%s]", name)
	if found.RegistrationEndpoint == "" {
		return fmt.Errorf("%s does not register clients on request; %s", s.quote(found.Issuer), byHand)
	}
	method := none
	for _, better := range []string{basic, inForm, none} {
		if slices.Contains(methods, better) {
			method = better
		}
	}
	grants := []string{"authorization_code"}
	if len(found.GrantTypesSupported) == 0 || slices.Contains(found.GrantTypesSupported, "refresh_token") {
		grants = append(grants, "refresh_token")
	}
	wish, _ := json.Marshal(oauthex.ClientRegistrationMetadata{ // It has only text.
		ClientName: "Earshot", ApplicationType: "native", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: method,
		GrantTypes: grants, ResponseTypes: []string{"code"}, Scope: strings.Join(g.Scopes, " "),
	})
	got, err := post(ctx, client, found.RegistrationEndpoint, string(wish), http.Header{"Content-Type": {"application/json"}})
	if err == nil && got.ClientID == "" {
		err = errors.New("its answer is not JSON with a client_id")
	}
	if err != nil {
		return fmt.Errorf("%s did not register Earshot (%s); try again, or %s", s.quote(found.Issuer), s.quote(err.Error()), byHand)
	}
	if len(got.ClientID)+len(got.ClientSecret) > maxToken/4 {
		return fmt.Errorf("%s gave a client of over %d KiB; %s", s.quote(found.Issuer), maxToken/4>>10, byHand)
	}
	g.ClientID, g.Secrets.Client = got.ClientID, got.ClientSecret
	g.Basic = got.ClientSecret != "" && cmp.Or(got.Method, method) == basic
	s.hide(name, g)
	return nil
}

// authorize has the person agree, and trades the code for tokens.
func (s *Store) authorize(ctx context.Context, client *http.Client, found authority, back *callback, person Person, g *grant) error {
	clientSecret, err := s.clientSecret(ctx, g)
	if err != nil {
		return err
	}
	flow := oauth2.Config{
		ClientID: g.ClientID, RedirectURL: back.address.String(), Scopes: g.Scopes,
		Endpoint: oauth2.Endpoint{AuthURL: found.AuthorizationEndpoint},
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", g.Resource)}
	if slices.Contains(g.Scopes, offline) {
		// OpenID Connect ignores that scope otherwise.
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	answer, err := back.await(ctx, flow.AuthCodeURL(state, options...), state, person)
	switch {
	case err != nil:
		return err
	// An answer from another issuer is not even quoted.
	case (answer.Has("iss") || found.AuthorizationResponseIssParameterSupported) && !slices.Equal(answer["iss"], []string{found.Issuer}):
		return fmt.Errorf("the answer does not name %s as its issuer (iss), so it was not used", s.quote(found.Issuer))
	case answer.Has("error"):
		return fmt.Errorf("the login was refused: %s", s.quote(answer.Get("error")+" "+answer.Get("error_description")))
	case answer.Get("code") == "":
		return errors.New("the answer has no code; try again")
	}
	trade := func() (reply, error) {
		return g.askForToken(ctx, client, clientSecret, url.Values{
			"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "code_verifier": {verifier}, "redirect_uri": {flow.RedirectURL},
		})
	}
	token, err := trade()
	refused, ok := errors.AsType[*refusal](err)
	if ok && clientSecret != "" && (refused.code == "invalid_client" || refused.status == http.StatusUnauthorized) {
		// Metadata says which ways the issuer knows, not which of them this client was given.
		g.Basic = !g.Basic
		token, err = trade()
	}
	if err != nil {
		return fmt.Errorf("%s gave no token: %s", s.quote(found.Issuer), s.quote(err.Error()))
	}
	return g.take(token)
}
