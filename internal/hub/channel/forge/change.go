package forge

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// What can change about an item's labels, assignees and reviewers. Each ends the kind of its event.
const (
	Labeled           = "labeled"
	Unlabeled         = "unlabeled"
	Assigned          = "assigned"
	Unassigned        = "unassigned"
	ReviewRequested   = "review_requested"
	ReviewUnrequested = "review_request_removed"
)

// wordings take the label or the login, and the item.
var wordings = map[string]string{
	Labeled: "put the label %q on %s", Unlabeled: "took the label %q off %s",
	Assigned: "assigned %s to %s", Unassigned: "unassigned %s from %s",
	ReviewRequested: "asked %s to review %s", ReviewUnrequested: "no longer asks %s to review %s",
}

// Removals has the action that undoes each of the others.
var Removals = map[string]string{Labeled: Unlabeled, Assigned: Unassigned, ReviewRequested: ReviewUnrequested}

// IsChange reports whether an action is that of a [Change].
func IsChange(action string) bool { return wordings[action] != "" }

// A Change is one label, assignee or reviewer that an item has gained or lost.
type Change struct {
	Action string
	// Name is the label or the login.
	Name string
	// By did it, and Bot says that this is no person.
	By  string
	Bot bool
	// At is by the host's clock.
	At time.Time
	// Key is that of its event.
	Key string
	// AtOpening says that the item was opened with it.
	AtOpening bool
	// Undone says that a later change is known to have taken it back.
	Undone bool
}

// A Subject is the issue or pull request that a [Change] is made to.
type Subject struct {
	Thread channel.Thread
	// Sort is "issue", "pr" or "mr", and Item is "#12" or "!12".
	Sort, Item                string
	Title, Text, URL, ReplyTo string
	Uploads                   []channel.Upload
	// Ours says that Earshot opened it.
	Closed, Ours bool
}

func (s Subject) String() string {
	name := s.Sort
	if name != "issue" {
		name = strings.ToUpper(name)
	}
	return name + " " + s.Item + " in " + s.Thread.Repo
}

func (s Subject) kind(action string) record.Kind { return record.Kind(s.Sort + "_" + action) }

// Names are what Earshot goes by on a code host.
type Names struct {
	Mention, Label string
	// Login is the account that it acts as, and Bot says that the host knows this as no person.
	Login string
	Bot   bool
}

// Addresses reports whether a change is about Earshot's label, or about Earshot.
func (m *Memory) Addresses(us Names, action, name string) bool {
	switch {
	case name == "":
		return false
	case action == Labeled || action == Unlabeled:
		return strings.EqualFold(name, cmp.Or(us.Label, us.Mention))
	}
	// The login of a listed person's token is that person's.
	return strings.EqualFold(name, us.Mention) || strings.EqualFold(name, us.Login) && (us.Bot || !m.Trusts(us.Login))
}

// OpeningKey is the [channel.Event.WakeKey] of all that an item was opened with.
func (m *Memory) OpeningKey(item string) string { return m.Key("%s/opening", item) }

// SubmitChange stores a change. One that is addressed to Earshot asks for work, or takes that back.
func (m *Memory) SubmitChange(us Names, s Subject, c Change) (channel.Receipt, error) {
	if s.Thread.Author == "" && !s.Ours {
		s.Thread.Author = Unknown
	}
	strangers := s.Thread.Author != "" && !m.Trusts(s.Thread.Author)
	name := cmp.Or(c.Name, "someone")
	if c.Action != Labeled && c.Action != Unlabeled {
		name = m.hub.Name(m.source, name)
	}
	event := channel.Event{
		Kind: s.kind(c.Action), Key: c.Key, Thread: s.Thread, Author: c.By, URL: s.URL, ReplyTo: s.ReplyTo, Branch: s.Thread.Branch,
		Summary: cmp.Or(c.By, "Someone") + " " + fmt.Sprintf(wordings[c.Action], name, s),
		Gate:    record.StoreOnly, Why: "it is not addressed to Earshot", Change: c.forRules(),
	}
	if c.AtOpening {
		event.WakeKey = m.OpeningKey(s.Item)
	}
	switch {
	case c.By != "" && strings.EqualFold(c.By, us.Login) && (us.Bot || m.Did(Deed{Item: s.Item, Action: c.Action, Name: c.Name}, c.At)):
		event.Trust, event.Why, event.Echo = channel.Trusted, "our own change", true
	case c.Undone:
		event.Why, event.Echo = "it has been taken back since", true
	case c.Bot && strangers:
		// A bot goes by what the stranger wrote, so trust in it is no word of a person.
		event.Why, event.Echo = "a bot did it, for someone who is not trusted", true
	case !m.Addresses(us, c.Action, c.Name):
	case c.Bot:
		event.Gate, event.Why = record.Tell, "a bot did it"
	case event.Change.Removed:
		event.Gate, event.Why, event.Change.Withdraws = record.Tell, "a person took back a request", m.withdrawn(us, s, c.Action)
	case s.Closed:
		event.Gate, event.Why = record.Tell, "what is closed starts no work"
	default:
		event.Gate, event.Why, event.Change.Task = record.Wake, "a person asked Earshot for work", task(s, c.Action, strangers)
	}
	if !strangers && !event.Echo {
		event.Summary = Headline(event.Summary, s.Title)
	}
	// A rule may start work on any of these.
	if !event.Echo && !event.Change.Removed && m.Trusts(c.By) {
		m.describe(&event, s, strangers)
	}
	return m.Submit(event)
}

func (c Change) forRules() channel.ItemChange {
	change := channel.ItemChange{Removed: Removals[c.Action] == ""}
	switch c.Action {
	case Labeled, Unlabeled:
		change.Label = c.Name
	case Assigned, Unassigned:
		change.Assignee = c.Name
	}
	return change
}

// withdrawn returns the kinds of request that a removal ends. The label and the assignment ask for the same, so either one keeps it up.
func (m *Memory) withdrawn(us Names, s Subject, action string) []record.Kind {
	if action == ReviewUnrequested {
		return []record.Kind{s.kind(ReviewRequested)}
	}
	other, names := Labeled, s.Thread.Labels
	if action == Unlabeled {
		other, names = Assigned, s.Thread.Assignees
	}
	if slices.ContainsFunc(names, func(name string) bool { return m.Addresses(us, other, name) }) {
		return nil
	}
	return []record.Kind{s.kind(Labeled), s.kind(Assigned)}
}

// describe gives an event its subject's title and text, which Earshot may never have heard. A
// stranger's are stored as that stranger's own event, and only named.
func (m *Memory) describe(event *channel.Event, s Subject, strangers bool) {
	text := Paragraphs(s.Title, s.Text)
	if !strangers {
		event.Text, event.Uploads = text, s.Uploads
		return
	}
	stored, err := m.Submit(channel.Event{
		Kind: "description", Key: m.Key("%s/description/%x", s.Item, sha256.Sum256([]byte(text))), Thread: s.Thread, Author: s.Thread.Author,
		Summary: Headline("The description of "+s.String(), s.Title), Text: text, Uploads: s.Uploads, URL: s.URL,
		Gate: record.StoreOnly, Why: "it is kept for a Worker to read", Echo: true,
	})
	m.Err = err
	event.Text = "Its title and text are from someone who is not trusted. To read them, recall " + stored.ID + "."
}
