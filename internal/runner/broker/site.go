package broker

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/public"
	"earshot/internal/runner/broker/mint"
	"earshot/internal/runner/broker/policy"
)

// A site is one place where a credential is used. The github preset has two:
// the API, and git.
type site struct {
	name       string
	credential config.Credential
	url        *url.URL
	base       policy.Path
	rules      *policy.Rules
	git        bool
	// header gets template with the value in it, unless username calls for Basic.
	// It is empty if the key goes in the URL.
	header, template, username string
	transport                  http.RoundTripper
	// source is nil if the value is used as it is.
	source *mint.Source
}

func (b *Broker) addSites() error {
	for _, name := range slices.Sorted(maps.Keys(b.options.Credentials)) {
		if err := b.addCredential(name); err != nil {
			return fmt.Errorf("credential %s: %w", name, err)
		}
	}
	return nil
}

func (b *Broker) addCredential(name string) error {
	credential, err := b.options.Credentials[name].Checked(name)
	if err != nil || credential.Exposed() {
		return err
	}
	roots, err := readRoots(credential.CAFile)
	if err != nil {
		return err
	}
	api := site{name: name, credential: credential, header: "Authorization", username: credential.Username}
	api.transport = b.out.transportWith(roots)
	if header, template, ok := strings.Cut(credential.Header, ":"); ok {
		api.header, api.template = http.CanonicalHeaderKey(header), strings.TrimSpace(template)
	} else if credential.KeyInURL() {
		api.header = ""
	}
	if credential.TokenURL != "" {
		api.source = mint.OAuth(api.transport, credential)
	} else if credential.AppID != 0 {
		api.source = mint.GitHubApp(api.transport, credential)
	}
	if err := b.addSite(api, credential.URL); err != nil || credential.GitURL == "" {
		return err
	}
	git := api
	git.git, git.header, git.username = true, "Authorization", "x-access-token"
	return b.addSite(git, credential.GitURL)
}

func (b *Broker) addSite(s site, address string) (err error) {
	if s.url, err = url.Parse(address); err != nil {
		return err
	}
	if s.base, err = policy.ParsePath(s.url.EscapedPath()); err != nil {
		return fmt.Errorf("the path of its url is ambiguous: %w", err)
	}
	if s.rules, err = policy.NewRules(s.base, s.credential.Allow, s.credential.Ask); err != nil {
		return err
	}
	host := public.HostPort(s.url.Scheme, s.url.Host)
	b.sites[host] = append(b.sites[host], &s)
	b.named[s.name] = append(b.named[s.name], &s)
	return nil
}

// label names the site in a base URL.
func (s *site) label() string {
	if s.git {
		return s.name + ".git"
	}
	return s.name
}

func (s *site) basePath(h *holder) string { return basePrefix + h.key + "/" + s.label() }

// decide judges a request by the credential's rules alone.
func (s *site) decide(method string, path policy.Path, query string) policy.Verdict {
	rest, under := path.Under(s.base)
	if !under {
		return policy.Deny
	}
	if !s.git {
		return s.rules.Decide(method, rest)
	}
	if repo, ok := policy.ParseFetch(method, rest, query); ok && repo.In(s.credential.Repos) {
		return policy.Allow
	}
	return policy.Deny
}

// missingRule explains a denial, with the line that would lift it.
func (s *site) missingRule(method string, path policy.Path, query string) error {
	deny := func(format string, args ...any) error {
		return refuse(http.StatusForbidden, "no_rule", "%s does not allow %s %s. "+format, append([]any{s.name, method, path}, args...)...)
	}
	line := func(key string, list []string, entry string) string {
		quoted := fmt.Sprintf("%q", append(slices.Clone(list), entry))
		return fmt.Sprintf("[credentials.%s]\n%s = %s", s.name, key, strings.ReplaceAll(quoted, `" "`, `", "`))
	}
	rest, under := path.Under(s.base)
	repo, isGit := policy.ParseFetch(method, rest, query)
	_, badRule := config.ParseRule(method + " /")
	switch {
	case !under:
		return deny("It is only for addresses under %s.", s.url)
	case s.git && !isGit:
		return deny("On this host it is only for git's fetch; the API is at %s.", s.credential.URL)
	case s.git:
		return deny("Its owner can permit that with this line:\n\n%s", line("repos", s.credential.Repos, string(repo)))
	case badRule != nil || method != strings.ToUpper(method):
		return deny("No rule can allow this method.")
	}
	return deny("Its owner can permit that with this line, or put the rule under ask to approve each use:\n\n%s",
		line("allow", s.credential.Allow, method+" "+rest.String()))
}
