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

// A topicHandler takes the events of issues, or of merge requests.
type topicHandler struct {
	// rest stores what a delivery says besides its changes.
	rest       func(*arrival, topicEvent) (channel.Receipt, error)
	subject    func(*arrival, topic) forge.Subject
	collection string
}

var (
	issueHandler   = topicHandler{(*arrival).issue, (*arrival).issueSubject, "issues"}
	requestHandler = topicHandler{(*arrival).mergeRequest, (*arrival).requestSubject, "merge_requests"}
)

func (h topicHandler) handle(in *arrival, p topicEvent) (channel.Receipt, error) {
	changes := p.changes()
	p.Topic = p.whole()
	switch t := p.Topic; {
	case t.IID <= 0 || changes == nil:
		return h.rest(in, p)
	case t.Action == "update" && t.OldRev == "" && !p.edited():
		return h.store(in, t, changes)
	case t.Action == "open" && in.mentioned(forge.Paragraphs(t.Title, t.Description)):
		// A label says more plainly what is wanted than a mention does, so it goes first.
		if _, err := h.store(in, t, changes); err != nil {
			return channel.Receipt{}, err
		}
		return h.rest(in, p)
	}
	receipt, err := h.rest(in, p)
	if err == nil {
		_, err = h.store(in, p.Topic, changes)
	}
	return receipt, err
}

// edited reports whether an update has changed more than labels and people.
func (p topicEvent) edited() bool {
	c := p.Changes
	return c.Title != nil || c.Description != nil || c.TargetBranch != nil || c.Draft.Previous != c.Draft.Current
}

func (in *arrival) issueSubject(issue topic) forge.Subject {
	var author string
	thread := in.issueThread(issue)
	in.memory.Load("issue-author", issue.IID, &author)
	return forge.Subject{Thread: thread, Sort: "issue", Item: fmt.Sprintf("#%d", issue.IID), Ours: in.ownIssue(issue, author)}
}

func (in *arrival) requestSubject(mr topic) forge.Subject {
	thread, writers := in.requestThread(mr)
	if !in.late(mr, in.delivery) {
		thread.Moved, thread.Closed = true, new(mr.closed())
	}
	return forge.Subject{Thread: thread, Sort: "mr", Item: fmt.Sprintf("!%d", mr.IID), Ours: writers.Ours}
}

// store returns the receipt of the last change.
func (h topicHandler) store(in *arrival, t topic, changes []forge.Change) (receipt channel.Receipt, err error) {
	s, self := h.subject(in, t), user{Username: in.self()}
	s.Title, s.Text, s.URL, s.ReplyTo = t.Title, t.Description, t.URL, in.replyTo(s.Item)
	s.Uploads, s.Closed = in.uploads(t.Description), t.closed()
	us := forge.Names{Mention: in.channel.mention, Label: in.channel.label, Login: self.Username, Bot: self.bot()}
	for _, change := range changes {
		change.By, change.Bot, change.At, change.AtOpening = in.User.Username, in.User.bot(), t.updated(), t.Action == "open"
		occasion := in.delivery
		if change.AtOpening {
			occasion = in.memory.OpeningKey(s.Item)
		}
		change.Key = occasion + "/" + change.Action + "/" + strings.ToLower(change.Name)
		if receipt, err = in.memory.SubmitChange(us, s, change); err != nil {
			return receipt, err
		}
		if receipt.Woke {
			in.react(fmt.Sprintf("/%s/%d", h.collection, t.IID))
		}
	}
	return receipt, nil
}
