package gitlab

import (
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

func (in *arrival) push(p pushEvent) (channel.Receipt, error) {
	event := in.event("push", in.home(), "a push outside the default branch")
	target := strings.NewReplacer("refs/heads/", "the branch ", "refs/tags/", "the tag ").Replace(p.Ref)
	if !forge.IsCommit(p.After) {
		event.Why, event.Summary = "a branch or tag was deleted", fmt.Sprintf("%s deleted %s in %s", in.actor(), target, in.project)
		return in.memory.Submit(event)
	}
	var subject string
	for _, commit := range p.Commits {
		if commit.ID == p.After {
			subject, _, _ = strings.Cut(commit.Message, "\n")
		}
	}
	event.Commit = p.After
	event.Summary = forge.Headline(fmt.Sprintf("%s pushed %s to %s in %s", in.actor(), forge.Short(p.After), target, in.project), subject)
	if branch, ok := strings.CutPrefix(p.Ref, "refs/heads/"); ok {
		event.MayConflict = true
		if event.Branch = branch; branch == in.Project.DefaultBranch {
			event.Gate, event.Why = record.Tell, "the default branch moved"
			in.memory.Save("on-default", p.After, true)
		}
	}
	return in.memory.Submit(event)
}

func (in *arrival) deployment(p deploymentEvent) (channel.Receipt, error) {
	event := in.event("deployment", in.home(), "a deployment is under way or was cancelled")
	// The job that deployed has its own event, which wakes and has the log.
	if p.Status == "success" || p.Status == "failed" {
		event.Gate, event.Why = record.Tell, "a deployment ended"
	}
	if p.Status == "failed" {
		event.Fact = "deployment_failed"
	}
	event.URL = p.URL
	event.Summary = fmt.Sprintf("The deployment of %s to %s in %s: %s", p.ShortSHA, p.Environment, in.project, p.Status)
	return in.memory.Submit(event)
}

func (in *arrival) release(p releaseEvent) (channel.Receipt, error) {
	event := in.event("release", in.home(), "housekeeping on a release")
	event.URL, event.Summary = p.URL, forge.Headline(fmt.Sprintf("The release %s was %sd in %s", p.Tag, p.Action, in.project), p.Name)
	if p.Action == "create" {
		// GitLab names no sender here, and only members can make a release.
		event.Trust, event.Gate, event.Why = channel.Trusted, record.Tell, "a release was published"
	}
	return in.memory.Submit(event)
}
