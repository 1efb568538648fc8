package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// This file takes in labels, assignments and requests for a review.

// A changed is an issue or a pull request whose changes are being stored.
type changed struct {
	*arrival
	topic topic
	// subject is put off until there is news, as polling looks at many that have none.
	subject func() forge.Subject
}

func (in *arrival) changedIssue(i issue) changed {
	return changed{in, i.topic, func() forge.Subject {
		thread, _ := in.issueThread(i, false)
		if in.polled() {
			thread.Closed = new(i.closed()) // Polling hears of no issue's reopening.
		}
		s := in.subject(i.topic, "issue", "issues", thread)
		s.Ours = in.ownIssue(i)
		return s
	}}
}

func (in *arrival) changedPull(pr pull) changed {
	return changed{in, pr.topic, func() forge.Subject {
		thread, writers := in.pullThread(pr)
		if !pr.UpdatedAt.Before(in.pullState(pr.Number).Updated) {
			markFresh(&thread, pr)
		}
		s := in.subject(pr.topic, "pr", "pulls", thread)
		s.Ours = writers.Ours
		return s
	}}
}

func (in *arrival) subject(t topic, sort, collection string, thread channel.Thread) forge.Subject {
	return forge.Subject{
		Thread: thread, Sort: sort, Item: t.item(), Title: t.Title, Text: t.Body, URL: t.URL, ReplyTo: in.replyTo("#%d", t.Number),
		Uploads: in.uploads(t.Body, fmt.Sprintf("/%s/%d", collection, t.Number)), Closed: t.closed(),
	}
}

func (in *arrival) names() forge.Names {
	self := user{Login: in.self()}
	return forge.Names{Mention: in.channel.config.Mention, Label: in.channel.config.Label, Login: self.Login, Bot: self.bot()}
}

// fromWebhook stores the change that a delivery is about.
func (c changed) fromWebhook(p payload) (channel.Receipt, error) {
	change := forge.Change{Action: c.Action, Name: p.name(c.Action), By: c.Sender.Login, Bot: c.Sender.bot(), At: c.topic.UpdatedAt}
	return c.store(change, report{Way: byWebhook, ID: c.delivery, Times: []time.Time{change.At, time.Now()}})
}

// fromOpening stores what a delivery shows to have been asked of Earshot from the start.
func (c changed) fromOpening(reviewers []user) error {
	if c.polled() {
		return nil // What a listing shows may have been added since, by anyone.
	}
	all := [][]string{c.topic.labels(), logins(c.topic.Assignees), logins(reviewers)}
	for i, action := range []string{forge.Labeled, forge.Assigned, forge.ReviewRequested} {
		for _, name := range all[i] {
			if !c.memory.Addresses(c.names(), action, name) {
				continue
			}
			change := forge.Change{Action: action, Name: name, By: c.Sender.Login, Bot: c.Sender.bot(), At: c.topic.CreatedAt}
			if _, err := c.store(change, report{Way: byOpening, Times: []time.Time{change.At}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// fromListing stores the changes in the list of events that have been made since a time, and not been read yet.
func (c changed) fromListing(since time.Time) error {
	var read int64
	c.memory.Load("events-read", c.topic.Number, &read)
	events := slices.DeleteFunc(c.events(c.topic.Number), func(e issueEvent) bool {
		return !forge.IsChange(e.Event) || e.ID <= read || e.CreatedAt.Before(since)
	})
	for i, e := range events {
		by := e.by()
		change := forge.Change{Action: e.Event, Name: e.name(e.Event), By: by.Login, Bot: by.bot(), At: e.CreatedAt}
		change.Undone = slices.ContainsFunc(events[i+1:], func(later issueEvent) bool {
			return later.Event == forge.Removals[e.Event] && strings.EqualFold(later.name(later.Event), change.Name)
		})
		if _, err := c.store(change, report{Way: byListing, ID: fmt.Sprint(e.ID), Times: []time.Time{change.At}}); err != nil {
			return err
		}
		c.memory.Save("events-read", c.topic.Number, e.ID)
	}
	return c.memory.Err
}

// opening is how long a client may take to add what a person chose before they pressed the button.
const opening = 3 * time.Second

func (c changed) store(change forge.Change, r report) (channel.Receipt, error) {
	var first bool
	change.Key, first = c.keyOf(c.topic.Number, change, r)
	if c.polled() && c.memory.Seen(change.Key) {
		return channel.Receipt{}, nil
	}
	change.AtOpening = first && strings.EqualFold(change.By, c.topic.User.Login) && change.At.Sub(c.topic.CreatedAt) <= opening
	receipt, err := c.memory.SubmitChange(c.names(), c.subject(), change)
	if err == nil && receipt.Woke {
		c.react(fmt.Sprintf("/issues/%d", c.topic.Number))
	}
	return receipt, err
}

// react shows that what has this path in the API was heard.
func (in *arrival) react(path string) {
	if in.channel.auth == nil {
		return
	}
	in.channel.client.React(in.lookups, in.repo, func(ctx context.Context) error {
		return in.channel.post(ctx, in.repo, path+"/reactions", map[string]string{"content": "eyes"}, nil)
	})
}

// name returns the label, login or team that an action is about.
func (t target) name(action string) string {
	switch action {
	case forge.Labeled, forge.Unlabeled:
		return t.Label.Name
	case forge.Assigned, forge.Unassigned:
		return t.Assignee.Login
	}
	return cmp.Or(t.RequestedReviewer.Login, t.RequestedTeam.Slug)
}

// by does not take an assignment's actor for its assigner if that is the assignee, whom GitHub lists there.
func (e issueEvent) by() user {
	if e.Actor == e.Assignee {
		return e.Assigner
	}
	return cmp.Or(e.Assigner, e.ReviewRequester, e.Actor)
}
