package gitlab

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// authorOf returns the username behind a topic's author_id, or "".
func (in *arrival) authorOf(t topic, collection string) string {
	if t.Author.Username != "" {
		return t.Author.Username
	} else if t.Action == "open" || t.AuthorID != 0 && t.AuthorID == in.User.ID {
		return in.User.Username
	}
	var found struct{ Author user }
	in.fetch(&found, "/%s/%d", collection, t.IID)
	return found.Author.Username
}

// writers returns who has had a hand in a merge request, from as much of it as is given.
func (in *arrival) writers(mr topic) forge.Writers {
	return in.memory.Writers(mr.IID, func(w *forge.Writers) {
		if w.Author == "" {
			w.Author = in.authorOf(mr, "merge_requests")
		}
		// Whose fork it is matters only if its author counts.
		if mr.fork() && mr.Source.Path == "" && cmp.Or(w.Fork, forge.Unknown) == forge.Unknown && in.memory.Trusts(w.Author) {
			in.fetchPath(&mr.Source, fmt.Sprintf("/projects/%d", mr.SourceProjectID))
		}
		if namespace, _, _ := strings.Cut(mr.Source.Path, "/"); mr.fork() {
			w.Fork = cmp.Or(namespace, w.Fork, forge.Unknown)
		}
		w.Ours = w.Ours || !mr.fork() && forge.WorkerBranch(mr.SourceBranch) && in.isSelf(w.Author)
	})
}

// requestThread returns a merge request's Thread and writers.
func (in *arrival) requestThread(mr topic) (channel.Thread, forge.Writers) {
	writers := in.writers(mr)
	thread := channel.Thread{
		Key: in.memory.Key("!%d", mr.IID), ID: fmt.Sprintf("thr_mr_%d", mr.IID), Title: fmt.Sprintf("MR !%d in %s", mr.IID, in.project),
		Author: in.memory.Responsible(writers), Repo: in.project, Branch: mr.SourceBranch, Base: mr.TargetBranch,
		Ref: fmt.Sprintf("refs/merge-requests/%d/head", mr.IID), Labels: tagNames(mr.Labels), Assignees: tagNames(mr.Assignees),
	}
	if thread.Author != "" || writers.Ours {
		thread.Title = mr.Title
	}
	if sha := mr.head(); forge.IsCommit(sha) {
		if thread.Head, thread.Claims = sha, in.memory.Claim(sha, mr.fork()); thread.Claims != nil {
			in.memory.Save("request-of", sha, mr.IID)
		}
	}
	return thread, writers
}

func (in *arrival) issueThread(issue topic) channel.Thread {
	var author string
	if in.memory.Load("issue-author", issue.IID, &author); author == "" {
		author = in.authorOf(issue, "issues")
		in.memory.Save("issue-author", issue.IID, author)
	}
	thread := channel.Thread{Key: in.memory.Key("#%d", issue.IID), ID: fmt.Sprintf("thr_issue_%d", issue.IID),
		Title: issue.Title, Author: author, Repo: in.project, Labels: tagNames(issue.Labels), Assignees: tagNames(issue.Assignees)}
	if author == "" {
		thread.Title = fmt.Sprintf("Issue #%d in %s", issue.IID, in.project)
	} else if in.ownIssue(issue, author) {
		thread.Author = ""
	}
	return thread
}

// ownIssue reports whether Earshot opened an issue.
func (in *arrival) ownIssue(issue topic, author string) bool {
	return forge.Marked(issue.Description) && in.isSelf(author)
}

// late reports whether a merge request's event is a repeat, or was overtaken by a newer one.
func (in *arrival) late(mr topic, key string) bool {
	at := mr.updated()
	var newest time.Time
	if in.memory.Load("updated", mr.IID, &newest); at.After(newest) {
		in.memory.Save("updated", mr.IID, at)
	}
	return !at.IsZero() && at.Before(newest) || in.memory.Seen(key)
}

var pastTense = map[string]string{
	"open": "opened", "close": "closed", "reopen": "reopened", "merge": "merged",
	"approved": "approved", "approval": "approved", "unapproved": "unapproved", "unapproval": "unapproved",
}

func (in *arrival) mergeRequest(p topicEvent) (channel.Receipt, error) {
	mr := p.Topic
	if mr.IID <= 0 {
		return channel.Receipt{}, in.missing("iid")
	}
	did, key := cmp.Or(pastTense[mr.Action], "updated"), in.delivery
	if did == "opened" || did == "merged" {
		key = in.memory.Key("!%d/%s", mr.IID, did)
	}
	late, pushed := in.late(mr, key), mr.OldRev != ""
	// A personal token's username proves nothing: its owner pushes under it too.
	ourPush := pushed && (in.memory.WePushed(mr.head()) || in.User.bot() && in.isSelf(in.User.Username))
	if pushed && !ourPush && !late {
		in.memory.Writers(mr.IID, func(w *forge.Writers) { w.Pusher = cmp.Or(in.User.Username, forge.Unknown) })
	}
	thread, writers := in.requestThread(mr)
	if !late {
		thread.Moved, thread.Closed = true, new(mr.closed())
	}
	if !late && (pushed || did == "opened") {
		in.memory.Save("heard-head", mr.IID, thread.Head)
	}
	event := in.event("mr_"+did, thread, "housekeeping on a merge request")
	event.Key, event.URL, event.Branch, event.ReplyTo = key, mr.URL, mr.SourceBranch, in.replyTo(fmt.Sprintf("!%d", mr.IID))
	event.MayConflict = did == "merged" || did == "updated"
	switch {
	case pushed:
		event.Kind, event.Commit, did = "mr_pushed", thread.Head, "pushed "+forge.Short(thread.Head)+" to"
		event.Gate, event.Why, event.StandDown = record.Tell, "someone else pushed", !late && !ourPush && !in.User.bot()
	case did == "opened":
		event.Text, event.Gate, event.Why = mr.Description, record.Tell, "a merge request was opened"
		event.Uploads, event.WakeKey = in.uploads(mr.Description), in.memory.OpeningKey(fmt.Sprintf("!%d", mr.IID))
	case did == "closed" || did == "merged":
		event.Gate, event.Why, event.StandDown = record.Tell, "the merge request was "+did, !late
	case did == "reopened" || did == "approved":
		event.Gate, event.Why = record.Tell, "the merge request was "+did
	case p.Changes.Draft.Previous && !mr.Draft:
		event.Gate, event.Why, did = record.Tell, "a merge request is open for review", "ended the draft of"
	}
	if ourPush || did == "opened" && writers.Ours {
		event.Trust, event.Gate, event.Why, event.Echo = channel.Trusted, record.StoreOnly, "our own work", true
		event.Uploads = nil
		in.memory.SetTrust(&event, writers)
	}
	title := in.memory.SafeTitle(mr.Title, cmp.Or(thread.Author, forge.Unknown), event.Author)
	event.Summary = forge.Headline(fmt.Sprintf("%s %s MR !%d in %s", in.actor(), did, mr.IID, in.project), title)
	return in.memory.Submit(event)
}

func (in *arrival) issue(p topicEvent) (channel.Receipt, error) {
	issue := p.Topic
	if issue.IID <= 0 {
		return channel.Receipt{}, in.missing("iid")
	}
	did := cmp.Or(pastTense[issue.Action], "updated")
	event := in.event("issue_"+did, in.issueThread(issue), "housekeeping on an issue")
	event.URL, event.ReplyTo = issue.URL, in.replyTo(fmt.Sprintf("#%d", issue.IID))
	title := in.memory.SafeTitle(issue.Title, cmp.Or(event.Thread.Author, forge.Unknown), event.Author)
	event.Summary = forge.Headline(fmt.Sprintf("%s %s issue #%d in %s", in.actor(), did, issue.IID, in.project), title)
	switch did {
	case "opened":
		event.Key, event.Text = in.memory.Key("#%d/opened", issue.IID), forge.Paragraphs(issue.Title, issue.Description)
		event.WakeKey = in.memory.OpeningKey(fmt.Sprintf("#%d", issue.IID))
		text := event.Text
		if in.ownIssue(issue, in.User.Username) {
			text = issue.Description // which begins with our marker
		}
		return in.remark(event, text, "an issue was opened", fmt.Sprintf("/issues/%d", issue.IID))
	case "closed", "reopened":
		event.Gate, event.Why, event.StandDown = record.Tell, "the issue was "+did, did == "closed"
		event.Thread.Closed = new(did == "closed")
		if in.isSelf(in.User.Username) {
			in.memory.EchoIfOurs(&event, forge.Deed{Item: fmt.Sprintf("#%d", issue.IID), Action: did}, issue.updated(), in.User.bot())
		}
	}
	return in.memory.Submit(event)
}
