package github

import (
	"cmp"
	"fmt"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// pullState is a pull request as its last stored event left it.
type pullState struct {
	Head    string    `json:"head"`
	Closed  bool      `json:"closed"`
	Updated time.Time `json:"updated"`
	Base    string    `json:"base,omitempty"`
}

func (in *arrival) pullState(number int) (state pullState) {
	in.memory.Load("pull", number, &state)
	return state
}

func (p *pull) valid() bool { return p != nil && p.Number > 0 && forge.IsCommit(p.Head.SHA) }

// pullThread returns a pull request's Thread and writers, from as much of it as is given.
func (in *arrival) pullThread(pr pull) (channel.Thread, forge.Writers) {
	writers := in.memory.Writers(pr.Number, func(w *forge.Writers) {
		w.Author = cmp.Or(pr.User.Login, w.Author)
		if pr.fork() {
			w.Fork = cmp.Or(pr.Head.Repo.Owner.Login, pr.Head.User.Login, w.Fork, forge.Unknown)
		}
		w.Ours = w.Ours || !pr.fork() && forge.WorkerBranch(pr.Head.Ref) && in.isSelf(pr.User)
	})
	thread := channel.Thread{
		Key: in.memory.Key("#%d", pr.Number), ID: fmt.Sprintf("thr_pr_%d", pr.Number),
		Title: fmt.Sprintf("PR #%d in %s", pr.Number, in.repo),
		Repo:  in.repo, Branch: pr.Head.Ref, Base: pr.Base.Ref, Ref: fmt.Sprintf("refs/pull/%d/head", pr.Number),
		Labels: pr.labels(), Assignees: logins(pr.Assignees),
	}
	if pr.User.Login != "" {
		thread.Title, thread.Author = pr.Title, in.memory.Responsible(writers)
	}
	if sha := pr.Head.SHA; forge.IsCommit(sha) {
		thread.Head, thread.Claims = sha, in.memory.Claim(sha, pr.fork())
	}
	return thread, writers
}

// markFresh marks a Thread as built from the newest word on its pull request.
func markFresh(thread *channel.Thread, pr pull) {
	thread.Moved, thread.Closed = true, new(pr.closed())
}

func (in *arrival) pullRequest(p payload) (channel.Receipt, error) {
	if !p.PullRequest.valid() {
		return channel.Receipt{}, in.missing("pull_request")
	}
	pr := *p.PullRequest
	if forge.IsChange(in.Action) {
		return in.changedPull(pr).fromWebhook(p)
	}
	key, state := in.pullKey(pr), in.pullState(pr.Number)
	late := pr.UpdatedAt.Before(state.Updated) || in.memory.Seen(key)
	ourPush := in.Action == "synchronize" && in.ourPush(pr)
	if in.Action == "synchronize" && !ourPush && !late {
		in.memory.Writers(pr.Number, func(w *forge.Writers) { w.Pusher = cmp.Or(in.Sender.Login, forge.Unknown) })
	}
	thread, writers := in.pullThread(pr)
	if !late {
		markFresh(&thread, pr)
	}

	event := in.event("pr_"+cmp.Or(in.Action, "changed"), thread, "housekeeping on a pull request")
	event.Key, event.URL, event.Branch, event.ReplyTo = key, pr.URL, pr.Head.Ref, in.replyTo("#%d", pr.Number)
	did := in.did()
	switch in.Action {
	case "opened":
		event.Text, event.Gate, event.Why = pr.Body, record.Tell, "a pull request was opened"
		event.WakeKey = in.memory.OpeningKey(pr.item())
		if writers.Ours {
			event.Trust, event.Gate, event.Why, event.Echo = channel.Trusted, record.StoreOnly, "our own pull request", true
		} else {
			event.Uploads = in.uploads(pr.Body, fmt.Sprintf("/pulls/%d", pr.Number))
		}
	case "reopened", "ready_for_review":
		event.Gate, event.Why = record.Tell, "a pull request is open for review"
	case "closed":
		if pr.Merged || !pr.MergedAt.IsZero() {
			event.Kind, did = "pr_merged", "merged"
		}
		event.Gate, event.Why, event.StandDown = record.Tell, "the pull request was "+did, !late
	case "synchronize":
		event.Kind, event.Commit, did = "pr_pushed", pr.Head.SHA, "pushed "+forge.Short(pr.Head.SHA)+" to"
		event.Gate, event.Why, event.StandDown = record.Tell, "someone else pushed", !late && !in.Sender.bot()
		if ourPush {
			event.Trust, event.Gate, event.Why, event.StandDown = channel.Trusted, record.StoreOnly, "our own push", false
			event.Echo = true
		}
	}
	event.MayConflict = event.Kind == "pr_merged" || event.Kind == "pr_pushed" || in.Action == "edited"
	if event.Trust == channel.Trusted {
		in.memory.SetTrust(&event, writers)
	}
	title := in.memory.SafeTitle(pr.Title, thread.Author, event.Author)
	event.Summary = forge.Headline(fmt.Sprintf("%s %s PR #%d in %s", in.actor(), did, pr.Number, in.repo), title)

	receipt, err := in.memory.Submit(event)
	if err == nil && in.Action == "opened" {
		err = in.changedPull(pr).fromOpening(pr.Reviewers)
	}
	if err != nil {
		return receipt, err
	}
	if !late && key != in.delivery {
		// Only a push moves a known head, so that polling still finds one that was missed.
		if state.Head == "" || in.Action == "synchronize" {
			state.Head = pr.Head.SHA
		}
		in.memory.Save("pull", pr.Number, pullState{state.Head, pr.closed(), pr.UpdatedAt, pr.Base.Ref})
	}
	return receipt, in.memory.Err
}

// pullKey names the changes that polling can see too by what they are.
func (in *arrival) pullKey(pr pull) string {
	switch in.Action {
	case "opened":
		return in.memory.Key("#%d/opened", pr.Number)
	case "closed":
		return in.memory.Key("#%d/closed/%d", pr.Number, pr.ClosedAt.Unix())
	case "reopened":
		return in.memory.Key("#%d/reopened/%d", pr.Number, pr.UpdatedAt.Unix())
	case "synchronize":
		return in.memory.Key("#%d/pushed/%s/%d", pr.Number, pr.Head.SHA, pr.UpdatedAt.Unix())
	case "edited":
		return cmp.Or(in.delivery, in.memory.Key("#%d/edited/%s/%d", pr.Number, pr.Base.Ref, pr.UpdatedAt.Unix()))
	}
	return in.delivery
}

// ourPush does not go by a personal token's login: its owner pushes under it too.
func (in *arrival) ourPush(pr pull) bool {
	return in.memory.WePushed(pr.Head.SHA) || in.Sender.bot() && in.isSelf(in.Sender)
}

// did words an action, so that the name of an issue or pull request can follow.
func (in *arrival) did() string {
	switch in.Action {
	case "ready_for_review":
		return "ended the draft of"
	case "converted_to_draft":
		return "made a draft of"
	case "milestoned", "demilestoned":
		return "changed the milestone of"
	}
	return forge.Words(cmp.Or(in.Action, "changed"))
}
