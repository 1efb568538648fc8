package channel

import (
	"context"
	"net/url"
	"strings"

	"earshot/internal/config"
)

// A Definition is all that the rest of Earshot knows of a channel.
type Definition struct {
	config.Channel
	// Open returns a value that is any of [Hook], [Listener] and [Sender], or nil if
	// the channel is not configured. It reaches no service.
	Open func(cfg *config.Config, hub Hub, resolve Resolver) (any, error)
	// Spare has the keys of secrets that only a part of the channel needs. While one is missing, it is opened with the rest.
	Spare []string
	// Publishes reports whether Workers can open pull requests, in which case Open
	// gives a [Forge], and where. Nil means never.
	Publishes func(cfg *config.Config) (site Site, can bool)
	// Hears is set for a code host, whose events can be watched by repository.
	Hears func(cfg *config.Config) Hearing
	// AnswersApprovals says that a person can answer in place, through [Hub.Answer].
	// Only such a channel is sent the whole question; others get the approval's ID.
	AnswersApprovals bool
	// NumberedThreads says that its Thread keys are "NAME:owner/repo#412" or
	// "NAME:owner/repo!412", so that a text which names one is linked to it.
	NumberedThreads bool
	// WordsInBodies says that its events' bodies are more of what a person wrote, so keep_bodies leaves them whole.
	WordsInBodies bool
}

// A Site tells one code host from another.
type Site struct {
	// Server is the host name in the addresses of its pages and git remotes, in lower case.
	Server string
	// Repos are preferred where a workspace has several remotes.
	Repos []string
	// MergeRequests says that its pull requests go by that name and are numbered apart from issues, and that its groups nest.
	MergeRequests bool
}

// ServerOf returns the [Site.Server] that goes with the address of an API.
func ServerOf(apiURL string) string {
	api, err := url.Parse(strings.ToLower(apiURL))
	if err != nil {
		return ""
	}
	return strings.TrimPrefix(api.Hostname(), "api.")
}

// A Resolver gives the value of a secret's reference.
type Resolver = func(ctx context.Context, ref string) (string, error)
