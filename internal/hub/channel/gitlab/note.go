package gitlab

import (
	"context"
	"fmt"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

func (in *arrival) note(p noteEvent) (channel.Receipt, error) {
	note := p.Note
	event := in.event("comment", in.home(), "Earshot does not follow what this is about")
	on, place, reactTo := "a snippet or page", "", ""
	switch {
	case p.MergeRequest != nil && p.MergeRequest.IID > 0:
		event.Thread, _ = in.requestThread(*p.MergeRequest)
		place = fmt.Sprintf("!%d", p.MergeRequest.IID)
		on, reactTo = "MR "+place, fmt.Sprintf("/merge_requests/%d/notes/%d", p.MergeRequest.IID, note.ID)
	case p.Issue != nil && p.Issue.IID > 0:
		event.Thread, place = in.issueThread(*p.Issue), fmt.Sprintf("#%d", p.Issue.IID)
		on, reactTo = "issue "+place, fmt.Sprintf("/issues/%d/notes/%d", p.Issue.IID, note.ID)
	case forge.IsCommit(note.CommitID):
		event.Thread, place, on = forge.CommitThread(Source, in.project, note.CommitID), "@"+note.CommitID, "commit "+forge.Short(note.CommitID)
	}
	event.URL, event.Text = note.URL, note.Note
	event.Summary = forge.Headline(fmt.Sprintf("%s commented on %s in %s", in.actor(), on, in.project), note.Note)
	if note.Action == "update" || note.System {
		event.Kind, event.Why = "comment_edited", "only a person's new comment starts work"
		event.Summary = fmt.Sprintf("A note on %s in %s was changed by %s", on, in.project, in.actor())
	}
	if place == "" || event.Kind != "comment" {
		return in.memory.Submit(event)
	}
	if at := note.Position; at.Path != "" {
		event.Text = fmt.Sprintf("On %s:\n\n%s", at, note.Note)
	}
	// An answer in the same discussion is as internal as the question.
	if note.DiscussionID != "" {
		place += "/discussion/" + note.DiscussionID
	}
	event.Kind, event.Key, event.ReplyTo = record.KindMessage, in.memory.Key("/note/%d", note.ID), in.replyTo(place)
	if forge.Marked(note.Note) {
		event.Summary = fmt.Sprintf("Earshot commented on %s in %s", on, in.project)
	}
	return in.remark(event, note.Note, "", reactTo)
}

func (at position) String() string {
	file := fmt.Sprintf("%q", record.Line(at.Path, 200))
	switch {
	case at.Line != 0:
		return fmt.Sprintf("%s, line %d", file, at.Line)
	case at.OldLine != 0:
		return fmt.Sprintf("%s, the removed line %d", file, at.OldLine)
	}
	return file
}

// remark stores something that was written, and reacts if it mentions us.
func (in *arrival) remark(event channel.Event, text, quiet, reactTo string) (channel.Receipt, error) {
	mentioned, isSelf := in.mentioned(text), in.isSelf(in.User.Username)
	in.memory.SetGate(&event, forge.Remark{Echo: forge.Marked(text), Self: isSelf, Bot: in.User.bot(), Mentioned: mentioned, Quiet: quiet})
	if event.Gate == record.Wake && event.Kind != record.KindMessage {
		event.Kind, event.Fact = record.KindMessage, event.Kind
	}
	event.Uploads = in.uploads(event.Text)
	receipt, err := in.memory.Submit(event)
	if err == nil && mentioned && receipt.Woke && reactTo != "" {
		in.react(reactTo)
	}
	return receipt, err
}

// mentioned does not count a personal token's username, which is its owner's too.
func (in *arrival) mentioned(text string) bool {
	self := user{Username: in.self()}
	return forge.Mentions(text, in.channel.mention) || self.bot() && forge.Mentions(text, self.Username)
}

// react shows that what has this path in the project's API was heard.
func (in *arrival) react(path string) {
	if in.channel.token == "" {
		return
	}
	in.channel.client.React(in.lookups, in.project, func(ctx context.Context) error {
		return in.channel.post(ctx, projectPath(in.project)+path+"/award_emoji", "name", "eyes")
	})
}
