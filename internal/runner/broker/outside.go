package broker

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

// MarkOutside implements [Control].
func (b *Broker) MarkOutside(_ context.Context, holder string) error {
	return b.update(func(s *state) error { s.Outside[holder] = true; return nil })
}

// noteOutside records that the holder is about to read what anyone may have
// written. Only a Worker is marked for it: other holders act for a person.
func (b *Broker) noteOutside(c *call) error {
	if c.holder.read {
		return nil
	}
	err := b.update(func(s *state) error {
		switch holder := c.holder.Holder; {
		case s.Leases[holder] == nil:
			return errLeaseEnded
		case isWorker(holder):
			s.Outside[holder] = true
		default:
			s.Leases[holder].Read = true
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the answer of %s is outside content, which could not be recorded: %w", c.entry.Host, err)
	}
	return nil
}

func isWorker(holder string) bool { return record.WorkerPrefix.Names(holder) }

// Exposed implements [Control].
func (b *Broker) Exposed(_ context.Context, holders []string) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state.exposedAmong(holders), nil
}

// exposed is [Snapshot.Outside].
func (s *state) exposed() []string { return s.exposedAmong(slices.Sorted(maps.Keys(s.Leases))) }

func (s *state) exposedAmong(holders []string) (exposed []string) {
	for _, holder := range holders {
		if lease := s.Leases[holder]; s.Outside[holder] || lease != nil && lease.Read {
			exposed = append(exposed, holder)
		}
	}
	return exposed
}

// bringsOutside reports whether an answer to a credential is outside content.
func (s *site) bringsOutside(c *call, response *http.Response) bool {
	switch {
	case s.git:
		return false
	case s.credential.Trusted != nil:
		return !*s.credential.Trusted
	}
	return s.credential.Preset == "github" || c.fromCodeHost(response)
}

var (
	codeHostAPI = lazy.Regexp(`^(api\.(github\.com|[^/]+\.ghe\.com|bitbucket\.org)|([^/]+\.)?git(hub|lab)\.[^/]+(/[^/]+)?/api)/` +
		`|/api/(v[13]/repos/[^/]+/|v3/search/(issues|code|commits|repositories)|v4/(projects|groups|issues|merge_requests|snippets)\b)`)
	// codeHostFiles is what a code host serves as a git server or a package registry.
	codeHostFiles = lazy.Regexp(`^([^/]+\.pkg\.github\.com|ghcr\.io)/|/(info/refs|git-upload-pack)$` +
		`|/api/v4/((projects|groups?)/[^/]+/(-/)?)?packages/[a-z]`)
)

// fromCodeHost reports whether an answer is from the API of a code host, where
// strangers write. One that is self-hosted may show it only in its headers.
func (c *call) fromCodeHost(response *http.Response) bool {
	named := false
	for name := range response.Header {
		named = named || name == "X-Github-Media-Type" || name == "X-Github-Enterprise-Version" || strings.HasPrefix(name, "X-Gitlab-")
	}
	return (named || c.namesCodeHostAPI()) && !codeHostFiles().MatchString(hostOf(c.entry.Host)+c.target.RawPath)
}

// namesCodeHostAPI goes by the address alone.
func (c *call) namesCodeHostAPI() bool {
	// Every request passes here, and the plain searches cost far less than the pattern.
	host, path := hostOf(c.entry.Host), strings.ToLower(c.target.Path)
	likelyHost := strings.Contains(host, "git") || strings.HasSuffix(host, ".ghe.com") || host == "api.bitbucket.org"
	return (likelyHost || strings.Contains(path, "/api/")) && codeHostAPI().MatchString(host+path)
}
