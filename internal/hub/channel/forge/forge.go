// Package forge holds what the GitHub and GitLab channels have in common: a
// REST [Client] that obeys rate limits, job logs, replies that are sent once,
// and the [Memory] of who wrote a pull request's code.
package forge

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// Secret resolves the reference that a configuration key holds, if it holds one.
func Secret(ctx context.Context, resolve channel.Resolver, key, ref string) (string, error) {
	if ref == "" {
		return "", nil
	}
	value, err := resolve(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", key, err)
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", fmt.Errorf("read %s: %s is empty", key, ref)
	}
	return value, nil
}

// APIRoot makes address end with suffix and without a slash.
func APIRoot(address, suffix string) string {
	return strings.TrimSuffix(strings.TrimRight(address, "/"), suffix) + suffix
}

// MentionName is the name that Earshot answers to, given the key mention.
func MentionName(name string) string { return cmp.Or(strings.TrimPrefix(name, "@"), "earshot") }

// LookupTime is for all that is fetched before a delivery is stored. Both
// services wait ten seconds for a webhook's answer.
const LookupTime = 6 * time.Second

// WorkerBranch reports whether a branch has the name that Earshot gives its own.
func WorkerBranch(branch string) bool {
	return strings.HasPrefix(branch, "earshot/"+string(record.WorkerPrefix))
}

// IsCommit reports whether sha is a commit's name, and so safe in a path or
// as an argument of git.
func IsCommit(sha string) bool {
	return len(sha) >= 7 && len(sha) <= 64 && strings.Trim(sha, "0123456789abcdef") == "" && strings.Trim(sha, "0") != ""
}

// Short abbreviates a commit's name.
func Short(sha string) string { return record.Head(sha, 7) }

// CommitThread is the Thread of a commit that belongs to no known pull request.
func CommitThread(source, repo, sha string) channel.Thread {
	return channel.Thread{
		Key:   source + ":" + strings.ToLower(repo) + "@" + sha,
		ID:    "thr_commit_" + Short(sha),
		Title: "Commit " + Short(sha) + " in " + repo,
		Repo:  repo, Head: sha, Ref: sha,
	}
}

// Mentions reports whether text addresses a name with an @.
func Mentions(text, name string) bool {
	pattern := `(?i)(^|[^\w/@` + "`" + `])@` + regexp.QuoteMeta(name) + `($|[^\w/-])`
	return name != "" && regexp.MustCompile(pattern).MatchString(text)
}

// Words turns a name such as "ready_for_review" into words.
func Words(name string) string { return strings.ReplaceAll(name, "_", " ") }

// maxHeadline leaves the cut to intake, which redacts first: a secret that was
// cut in two here would no longer be recognised.
const maxHeadline = 20 * record.MaxSummary

// Headline joins what happened and its detail, if there is one, into a summary.
func Headline(what, detail string) string {
	if strings.TrimSpace(detail) != "" {
		what += ": " + record.Line(detail, maxHeadline)
	}
	return record.Line(what, maxHeadline)
}

// Malformed returns an error that refuses a delivery.
func Malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", channel.ErrMalformed, fmt.Sprintf(format, args...))
}

// IsName reports whether name could be that of a type of event.
func IsName(name string) bool {
	return name != "" && len(name) <= 64 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}
