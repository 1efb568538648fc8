package gitlab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// This file takes in labels, assignments and requests for a review. One delivery can have many, and each becomes an event.

// A tag is a label, an assignee or a reviewer.
type tag struct {
	Title, Username string
	// Again marks the reviewer who has just been asked once more.
	Again bool `json:"re_requested"`
}

// UnmarshalJSON also takes a bare name, which is how the API gives a label.
func (t *tag) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &t.Title) == nil {
		return nil
	}
	type fields tag
	return json.Unmarshal(data, (*fields)(t))
}

func (t tag) name() string { return cmp.Or(t.Username, t.Title) }

func tagNames(tags []tag) (names []string) {
	for _, t := range tags {
		names = append(names, t.name())
	}
	return names
}

type tagChange struct{ Previous, Current []tag }

// changes lists what a delivery has added and removed, with only their actions and names.
func (p topicEvent) changes() (changes []forge.Change) {
	all := []tagChange{p.Changes.Labels, p.Changes.Assignees, p.Changes.Reviewers}
	if p.Topic.Action == "open" {
		all = []tagChange{{Current: p.Labels}, {Current: p.Assignees}, {Current: p.Reviewers}}
	}
	for i, action := range []string{forge.Labeled, forge.Assigned, forge.ReviewRequested} {
		before, after := tagNames(all[i].Previous), tagNames(all[i].Current)
		for _, name := range before {
			if !slices.Contains(after, name) {
				changes = append(changes, forge.Change{Action: forge.Removals[action], Name: name})
			}
		}
		for _, t := range all[i].Current {
			if t.Again || !slices.Contains(before, t.name()) {
				changes = append(changes, forge.Change{Action: action, Name: t.name()})
			}
		}
	}
	return changes
}

// whole returns the topic with the labels and assignees that the delivery has beside it.
func (p topicEvent) whole() topic {
	t := p.Topic
	if t.Assignees = p.Assignees; p.Labels != nil {
		t.Labels = p.Labels
	}
	return t
}

// rest returns what is left of a delivery besides its changes. A rule for a label hears of an update only through those.
func (p topicEvent) rest() topicEvent {
	if p.Topic = p.whole(); p.Topic.Action == "update" && p.changes() != nil {
		p.Topic.Labels, p.Topic.Assignees = nil, nil
	}
	return p
}

func (in *arrival) issueWithChanges(p topicEvent) (channel.Receipt, error) {
	// A label says more plainly what is wanted than a mention does, so it goes before one.
	if p.Topic.Action == "open" && in.mentioned(forge.Paragraphs(p.Topic.Title, p.Topic.Description)) {
		if err := in.issueChanges(p); err != nil {
			return channel.Receipt{}, err
		}
		return in.issue(p.rest())
	}
	receipt, err := in.issue(p.rest())
	if err != nil {
		return receipt, err
	}
	return receipt, in.issueChanges(p)
}

func (in *arrival) issueChanges(p topicEvent) error {
	issue := p.whole()
	if issue.IID <= 0 || p.changes() == nil {
		return nil
	}
	var author string
	s := forge.Subject{Thread: in.issueThread(issue), Sort: "issue", Item: fmt.Sprintf("#%d", issue.IID)}
	in.memory.Load("issue-author", issue.IID, &author)
	s.Ours = in.ownIssue(issue, author)
	return in.storeChanges(p, s, "issues")
}

func (in *arrival) requestWithChanges(p topicEvent) (channel.Receipt, error) {
	receipt, err := in.mergeRequest(p.rest())
	if err != nil || p.changes() == nil {
		return receipt, err
	}
	thread, writers := in.requestThread(p.whole())
	s := forge.Subject{Thread: thread, Sort: "mr", Item: fmt.Sprintf("!%d", p.Topic.IID), Ours: writers.Ours}
	return receipt, in.storeChanges(p, s, "merge_requests")
}

func (in *arrival) storeChanges(p topicEvent, s forge.Subject, collection string) error {
	t, self := p.Topic, user{Username: in.self()}
	s.Title, s.Text, s.URL, s.ReplyTo = t.Title, t.Description, t.URL, in.replyTo(s.Item)
	s.Uploads, s.Closed = in.uploads(t.Description), t.closed()
	us := forge.Names{Mention: in.channel.mention, Label: in.channel.label, Login: self.Username, Bot: self.bot()}
	for _, change := range p.changes() {
		change.By, change.Bot, change.At, change.AtOpening = in.User.Username, in.User.bot(), t.updated(), t.Action == "open"
		occasion := in.delivery
		if change.AtOpening {
			occasion = in.memory.OpeningKey(s.Item)
		}
		change.Key = occasion + "/" + change.Action + "/" + strings.ToLower(change.Name)
		receipt, err := in.memory.SubmitChange(us, s, change)
		if err != nil {
			return err
		}
		if receipt.Woke {
			in.react(fmt.Sprintf("/%s/%d", collection, t.IID))
		}
	}
	return nil
}
