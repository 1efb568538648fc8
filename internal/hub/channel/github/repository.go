package github

import (
	"cmp"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

func (in *arrival) push(p payload) (channel.Receipt, error) {
	event := in.event("push", in.home(), "a push outside the default branch")
	name, isBranch := strings.CutPrefix(p.Ref, "refs/heads/")
	target := "the tag " + strings.TrimPrefix(p.Ref, "refs/tags/")
	if isBranch {
		event.Branch, target = name, "the branch "+name
	}
	if p.Deleted || !forge.IsCommit(p.After) {
		event.Summary, event.Why = fmt.Sprintf("%s deleted %s in %s", in.actor(), target, in.repo), "a branch or tag was deleted"
		return in.memory.Submit(event)
	}
	did := "pushed"
	if p.Forced {
		did = "force-pushed"
	}
	subject, _, _ := strings.Cut(p.HeadCommit.Message, "\n")
	event.Commit, event.URL, event.MayConflict = p.After, p.Compare, isBranch
	event.Summary = forge.Headline(fmt.Sprintf("%s %s %s to %s in %s", in.actor(), did, forge.Short(p.After), target, in.repo), subject)
	if isBranch && name == in.Repository.DefaultBranch {
		event.Gate, event.Why = record.Tell, "the default branch moved"
		in.memory.Save("on-default", p.After, true)
	}
	return in.memory.Submit(event)
}

var version = lazy.Regexp(`^v?\d[\d.]*(?:-?(?:alpha|beta|rc)[\d.]*)?$`)

func (in *arrival) release(p payload) (channel.Receipt, error) {
	event := in.event("release", in.home(), "housekeeping on a release")
	event.URL = p.Release.URL
	what := fmt.Sprintf("%s %s the release %s in %s", in.actor(), in.Action, p.Release.TagName, in.repo)
	event.Summary = forge.Headline(what, p.Release.Name)
	if in.Action != "published" {
		return in.memory.Submit(event)
	}
	event.Gate, event.Why = record.Tell, "a release was published"
	if p.Release.ID != 0 {
		event.Key = in.memory.Key("/release/%d/%s", p.Release.ID, p.Release.TagName)
	}
	if !in.memory.Trusts(in.Sender.Login) && !version().MatchString(p.Release.TagName) {
		// A watch repeats the address, which has the tag. A bot may have made that of a stranger's branch.
		event.URL = ""
	}
	return in.memory.Submit(event)
}

func (in *arrival) deployment(p payload) (channel.Receipt, error) {
	sha, status := p.Deployment.SHA, p.DeploymentStatus
	if !forge.IsCommit(sha) {
		return channel.Receipt{}, in.missing("deployment")
	}
	event := in.event("deployment", forge.CommitThread(Source, in.repo, sha), "a deployment is under way or over")
	event.Commit, event.URL = sha, status.URL
	outcome := "is " + forge.Words(status.State)
	switch status.State {
	case "success":
		outcome, event.Gate, event.Why = "succeeded", record.Tell, "a deployment succeeded"
	case "failure", "error":
		outcome, event.Kind, event.Gate, event.Why = "failed", "deployment_failed", record.Wake, "a deployment failed"
		event.ReplyTo = in.replyTo("@%s", sha)
	}
	what := fmt.Sprintf("The deployment of %s to %s %s in %s", forge.Short(sha), p.Deployment.Environment, outcome, in.repo)
	event.Summary = forge.Headline(what, status.Description)
	return in.memory.Submit(event)
}

// other stores an event that Earshot has no use for, so that it can be found.
func (in *arrival) other() (channel.Receipt, error) {
	home := in.home()
	if in.name == "ping" {
		event := in.event("ping", home, "a test of the webhook")
		event.Summary = "GitHub's webhook for " + home.Title + " reaches Earshot"
		return in.memory.Submit(event)
	}
	// The prefix keeps a name of GitHub's from being taken for one of the hub's kinds.
	event := in.event("github_"+in.name, home, "Earshot does not act on this type of event")
	what := forge.Words(strings.TrimSpace(in.name + " " + in.Action))
	event.Summary = fmt.Sprintf("%s in %s, by %s", what, home.Title, cmp.Or(in.Sender.Login, "GitHub"))
	return in.memory.Submit(event)
}
