package locate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// An Item is an issue or a pull request.
type Item struct {
	Repo
	Number int
	// Pull and Issue say which it was called. "12" and "#12" say neither.
	Pull, Issue bool
}

// IsMerge reports whether it is a merge request, which may have the number of an issue.
func (i Item) IsMerge() bool { return i.Pull && i.Host.MergeRequests }

// Address is where a comment on it is sent: "acme/app#12", or "acme/app!12".
func (i Item) Address() string {
	if i.IsMerge() {
		return fmt.Sprintf("%s!%d", i.Name, i.Number)
	}
	return fmt.Sprintf("%s#%d", i.Name, i.Number)
}

// Key is that of its Thread.
func (i Item) Key() string { return i.Host.Source + ":" + strings.ToLower(i.Address()) }

// Item returns the issue or pull request that q names, by number, URL or Thread. It asks no host, and its Host is never nil.
func (hs Hosts) Item(r store.Reader, q Query) (Item, error) {
	name := strings.TrimSpace(q.Name)
	if record.ThreadPrefix.Names(name) {
		return hs.itemOf(r, q.Viewer, name)
	}
	item, ok := parseItem(name)
	if !ok {
		return Item{}, record.Invalid("%q is no issue or pull request; write it as #12, PR 12, owner/repo#12 or a URL",
			record.Line(name, 60))
	}
	repo, err := hs.repoOf(r, q, item)
	switch {
	case err != nil:
	case repo.Name == "":
		err = record.Invalid("there is no telling which repository has %s; write it as owner/repo#%d", name, item.number)
	case repo.Host == nil:
		err = noToken(repo.Name)
	}
	return Item{repo, item.number, item.pull, item.issue}, err
}

func (hs Hosts) itemOf(r store.Reader, viewer store.Viewer, threadID string) (Item, error) {
	thread, err := store.Visible(r, viewer, record.ThreadPrefix, threadID, store.Thread)
	if err != nil {
		return Item{}, err
	}
	item, ok := parseItem(thread.Key)
	if !ok || thread.Repo == "" {
		return Item{}, record.Invalid("%s is no issue or pull request; name one by its number", threadID)
	} else if hs.OfThread(thread) == nil {
		return Item{}, noToken(thread.Repo)
	}
	pull := item.pull || store.IsPullRef(thread.Ref)
	return Item{Repo{hs.OfThread(thread), thread.Repo}, item.number, pull, !pull}, nil
}

func noToken(repo string) error {
	return record.Conflict("Earshot has no token for the code host of %s; tell the person", record.Line(repo, 100))
}

// An itemName is an issue or a pull request as someone wrote it.
type itemName struct {
	server, repo string
	number       int
	// What it was called. A merge request is a pull request too.
	pull, merge, issue bool
}

const (
	repoPattern   = `(\w[\w.+-]*(?:/[\w.+-]+)+?)`
	kindPattern   = `[pm]r|(?:pull|merge)(?:[ _-]request)?|issue`
	numberPattern = `([1-9]\d{0,8})`
)

// Each form gives a word for the kind, a server, a repository, another word or a sign for the kind, and a number.
var itemForms = []func() *regexp.Regexp{
	lazy.Regexp(`(?i)^(` + kindPattern + `)? ?()()([#!]?)` + numberPattern + `$`),
	lazy.Regexp(`(?i)^(?:(` + kindPattern + `) )?(?:(\w+):)?` + repoPattern + `([#!])` + numberPattern + `$`),
	lazy.Regexp(`(?i)^()https?://([^/:\s]+)(?::\d+)?/` + repoPattern + `(?:/-)?/(pull|merge_requests|issues|work_items)/` +
		numberPattern + `(?:[/?#]\S*)?$`),
	lazy.Regexp(`^()()()refs/(pull|merge-requests)/` + numberPattern + `/head$`),
}

func parseItem(name string) (itemName, bool) {
	for _, form := range itemForms {
		match := form().FindStringSubmatch(name)
		if match == nil {
			continue
		}
		item, kind := itemName{server: match[2], repo: match[3]}, strings.ToLower(match[1]+match[4])
		item.number, _ = strconv.Atoi(match[5]) // It has nine digits at most.
		item.merge = strings.HasPrefix(kind, "m") || strings.HasSuffix(kind, "!")
		item.pull = item.merge || strings.HasPrefix(kind, "p")
		item.issue = !item.pull && strings.Trim(kind, "#") != ""
		return item, true
	}
	return itemName{}, false
}
