package github

import (
	"cmp"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// A remark is something that was written: a comment, a review or a new issue.
type remark struct {
	thread channel.Thread
	// did and on follow the author in the summary: "commented on", "PR #2".
	did, on   string
	author    user
	body, url string
	// place says which code it is about.
	place        string
	key, replyTo string
	// path is its own in the API.
	path string
	// quiet, if set, is why it wakes nobody unless it mentions us.
	quiet string
	fact  record.Kind
	// wakeKey is set for a new issue, and ours if Earshot opened that.
	wakeKey string
	ours    bool
}

func (in *arrival) remark(r remark) (channel.Receipt, error) {
	event := in.event(string(record.KindMessage), r.thread, "")
	event.URL, event.ReplyTo = r.url, r.replyTo
	if in.Action == "edited" || in.Action == "deleted" || in.Action == "dismissed" {
		event.Kind, event.Why = record.Kind("comment_"+in.Action), "only a new comment starts work"
		event.Summary = fmt.Sprintf("%s %s what %s wrote on %s in %s", in.actor(), in.Action, r.author.Login, r.on, in.repo)
		if in.memory.Trusts(in.Sender.Login) && !in.memory.Trusts(r.author.Login) {
			// The payload has that person's words, which must not be stored as a trusted one's.
			event.Summary, event.Body = fmt.Sprintf("%s %s what someone else wrote on %s in %s", in.actor(), in.Action, r.on, in.repo), nil
		}
		return in.memory.Submit(event)
	}
	if in.Sender.Login == "" || in.memory.Trusts(in.Sender.Login) {
		event.Author = r.author.Login
	}
	event.Fact, event.Key, event.WakeKey, event.Text = r.fact, r.key, r.wakeKey, forge.Paragraphs(r.place, r.body)
	event.Summary = forge.Headline(fmt.Sprintf("%s %s %s in %s", r.author.Login, r.did, r.on, in.repo), r.body)

	mentioned := in.mentioned(r.body)
	self := in.isSelf(r.author)
	// A reply to a review comment comes back wrapped in an empty review.
	echo := r.ours || forge.Marked(r.body) || self && r.quiet == onlyComments
	in.memory.SetGate(&event, forge.Remark{Echo: echo, Self: self, Bot: r.author.bot(), Mentioned: mentioned, Quiet: r.quiet})
	if event.Kind == forge.KindEcho {
		event.Summary = fmt.Sprintf("Earshot %s %s in %s", r.did, r.on, in.repo)
	}
	if in.name == "issues" && event.Gate != record.Wake {
		event.Kind = "issue_opened"
	}
	if !event.Echo {
		event.Uploads = in.uploads(r.body, r.path)
	}
	receipt, err := in.memory.Submit(event)
	// A review takes no reaction.
	if err == nil && mentioned && receipt.Woke && in.name != "pull_request_review" {
		in.react(r.path)
	}
	return receipt, err
}

// mentioned does not count a personal token's login, which is its owner's too.
func (in *arrival) mentioned(text string) bool {
	slug, isApp := strings.CutSuffix(in.self(), botSuffix)
	return forge.Mentions(text, in.channel.config.Mention) || isApp && forge.Mentions(text, slug)
}

// issueThread returns the Thread of an issue, which may be a pull request, and its name.
func (in *arrival) issueThread(i issue, lookUp bool) (channel.Thread, string) {
	if i.PullRequest == nil {
		thread := channel.Thread{
			Key: in.memory.Key("#%d", i.Number), ID: fmt.Sprintf("thr_issue_%d", i.Number),
			Title: i.Title, Author: cmp.Or(i.User.Login, forge.Unknown), Repo: in.repo, Labels: i.labels(), Assignees: logins(i.Assignees),
		}
		if in.ownIssue(i) {
			thread.Author = ""
		}
		return thread, fmt.Sprintf("issue #%d", i.Number)
	}
	pr := pull{topic: i.topic}
	fresh := lookUp && in.fetch(&pr, "/pulls/%d", i.Number)
	thread, _ := in.pullThread(pr)
	if fresh {
		markFresh(&thread, pr)
	}
	return thread, fmt.Sprintf("PR #%d", i.Number)
}

// ownIssue reports whether Earshot opened an issue.
func (in *arrival) ownIssue(i issue) bool { return in.wrote(i.User, i.Body) }

func (in *arrival) issue(p payload) (channel.Receipt, error) {
	if p.Issue == nil || p.Issue.Number <= 0 {
		return channel.Receipt{}, in.missing("issue")
	}
	i := *p.Issue
	if forge.IsChange(in.Action) {
		return in.changedIssue(i).fromWebhook(p)
	}
	thread, name := in.issueThread(i, false)
	if in.Action == "opened" {
		// A label says more plainly what is wanted than a mention does, so it goes first.
		if err := in.changedIssue(i).fromOpening(nil); err != nil {
			return channel.Receipt{}, err
		}
		return in.remark(remark{
			thread: thread, did: "opened", on: name, author: i.User, body: forge.Paragraphs(i.Title, i.Body), url: i.URL,
			key: in.memory.Key("#%d/opened", i.Number), replyTo: in.replyTo("#%d", i.Number),
			path: fmt.Sprintf("/issues/%d", i.Number), quiet: "an issue was opened",
			fact: "issue_opened", wakeKey: in.memory.OpeningKey(i.item()), ours: in.ownIssue(i),
		})
	}
	event := in.event("issue_"+cmp.Or(in.Action, "changed"), thread, "housekeeping on an issue")
	event.URL, event.ReplyTo = i.URL, in.replyTo("#%d", i.Number)
	title := in.memory.SafeTitle(i.Title, thread.Author, event.Author)
	event.Summary = forge.Headline(fmt.Sprintf("%s %s %s in %s", in.actor(), in.did(), name, in.repo), title)
	switch in.Action {
	case "closed", "deleted", "transferred":
		event.Gate, event.Why, event.StandDown, event.Thread.Closed = record.Tell, "the issue was "+in.Action, true, new(true)
	case "reopened":
		event.Gate, event.Why, event.Thread.Closed = record.Tell, "the issue was reopened", new(false)
	}
	at := i.UpdatedAt
	if in.Action == "closed" {
		event.Key, at = in.memory.Key("#%d/closed/%d", i.Number, i.ClosedAt.Unix()), i.ClosedAt
	}
	if (in.Action == "closed" || in.Action == "reopened") && in.isSelf(in.Sender) {
		in.memory.EchoIfOurs(&event, forge.Deed{Item: i.item(), Action: in.Action}, at, in.Sender.bot())
	}
	return in.memory.Submit(event)
}

func (in *arrival) issueComment(p payload) (channel.Receipt, error) {
	if p.Issue == nil || p.Issue.Number <= 0 || p.Comment == nil {
		return channel.Receipt{}, in.missing("issue and comment")
	}
	c := *p.Comment
	thread, name := in.issueThread(*p.Issue, in.Action == "created" && in.memory.Trusts(c.User.Login) && !forge.Marked(c.Body))
	return in.remark(remark{
		thread: thread, did: "commented on", on: name, author: c.User, body: c.Body, url: c.URL,
		key: in.memory.Key("/comment/%d", c.ID), replyTo: in.replyTo("#%d", p.Issue.Number),
		path: fmt.Sprintf("/issues/comments/%d", c.ID),
	})
}

func (c comment) place() string {
	switch {
	case c.Path == "":
		return ""
	case c.Line == 0:
		return fmt.Sprintf("On %q:", record.Line(c.Path, 200))
	}
	return fmt.Sprintf("On %q, line %d:", record.Line(c.Path, 200), c.Line)
}

func (in *arrival) reviewComment(p payload) (channel.Receipt, error) {
	if !p.PullRequest.valid() || p.Comment == nil {
		return channel.Receipt{}, in.missing("pull_request and comment")
	}
	c, number := *p.Comment, p.PullRequest.Number
	thread, _ := in.pullThread(*p.PullRequest)
	return in.remark(remark{
		thread: thread, did: "commented on", on: fmt.Sprintf("the code of PR #%d", number), author: c.User, body: c.Body, url: c.URL,
		place: c.place(), key: in.memory.Key("/review-comment/%d", c.ID),
		// GitHub takes replies to the first comment of a thread only.
		replyTo: in.replyTo("#%d/review/%d", number, cmp.Or(c.InReplyTo, c.ID)),
		path:    fmt.Sprintf("/pulls/comments/%d", c.ID),
	})
}

func (in *arrival) commitComment(p payload) (channel.Receipt, error) {
	if p.Comment == nil || !forge.IsCommit(p.Comment.CommitID) {
		return channel.Receipt{}, in.missing("comment")
	}
	c := *p.Comment
	return in.remark(remark{
		thread: forge.CommitThread(Source, in.repo, c.CommitID), did: "commented on", on: "commit " + forge.Short(c.CommitID),
		author: c.User, body: c.Body, url: c.URL, place: c.place(), key: in.memory.Key("/commit-comment/%d", c.ID),
		replyTo: in.replyTo("@%s", c.CommitID), path: fmt.Sprintf("/comments/%d", c.ID),
	})
}

const onlyComments = "a review with no text; its comments arrive on their own"

func (in *arrival) review(p payload) (channel.Receipt, error) {
	if !p.PullRequest.valid() || p.Review == nil {
		return channel.Receipt{}, in.missing("pull_request and review")
	}
	v, number := *p.Review, p.PullRequest.Number
	thread, _ := in.pullThread(*p.PullRequest)
	did, quiet, fact := "reviewed", onlyComments, record.Kind("")
	switch strings.ToLower(v.State) {
	case "approved":
		did, quiet, fact = "approved", "a plain approval", "pr_approved"
	case "changes_requested":
		did, quiet = "asked for changes to", ""
	}
	if strings.TrimSpace(v.Body) != "" {
		quiet = ""
	} else if quiet == onlyComments {
		did = "left line comments, and no summary, on"
	}
	return in.remark(remark{
		thread: thread, did: did, on: fmt.Sprintf("PR #%d", number), author: v.User, body: v.Body, url: v.URL,
		key: in.memory.Key("/review/%d", v.ID), replyTo: in.replyTo("#%d", number), quiet: quiet, fact: fact,
		path: fmt.Sprintf("/pulls/%d/reviews/%d", number, v.ID),
	})
}

func (in *arrival) reviewThread(p payload) (channel.Receipt, error) {
	if !p.PullRequest.valid() {
		return channel.Receipt{}, in.missing("pull_request")
	}
	thread, _ := in.pullThread(*p.PullRequest)
	event := in.event("review_thread", thread, "housekeeping on a review")
	// The payload repeats the thread's comments, which may be a stranger's and are stored under their own authors.
	event.URL, event.Body = p.PullRequest.URL, nil
	event.Summary = fmt.Sprintf("%s marked a review thread as %s on PR #%d in %s", in.actor(), in.Action, p.PullRequest.Number, in.repo)
	return in.memory.Submit(event)
}
