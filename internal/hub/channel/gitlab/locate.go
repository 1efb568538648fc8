package gitlab

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// onBranch reports whether a result is known to be for one of the project's own branches.
func (r result) onBranch() bool {
	return r.origin.Source != "" && !r.origin.forRequest() && !r.pipeline.Tag
}

// locate gives a result its Thread, its trust and its reply address, and
// returns the place in words. It asks GitLab for news only if lookUp is set.
func (in *arrival) locate(event *channel.Event, r result, lookUp bool) string {
	sha, ref := r.pipeline.SHA, r.pipeline.Ref
	event.Trust, event.Thread, event.ReplyTo = channel.ByThread, forge.CommitThread(Source, in.project, sha), in.replyTo("@"+sha)
	if in.onDefaultBranch(r) {
		event.Trust, event.Branch = channel.Trusted, ref
		in.memory.OnDefault(&event.Thread, ref)
		in.memory.Save("on-default", sha, true)
		return ref
	}
	if r.onBranch() {
		event.Branch, event.Thread.Branch = ref, ref
	}
	if mr, fresh := in.findRequest(r, lookUp); mr.IID != 0 {
		in.onRequest(event, r, mr, fresh)
		return fmt.Sprintf("MR !%d", mr.IID)
	}
	if r.origin.forRequest() {
		event.Author = forge.Unknown
	} else if in.memory.WePushed(sha) {
		event.Trust = channel.Trusted
	}
	return record.Line(strings.TrimPrefix(ref, "refs/"), 50)
}

// onDefaultBranch wants more than the branch's name, which a fork can share: the pipeline's word, or a push.
func (in *arrival) onDefaultBranch(r result) bool {
	if r.pipeline.Ref != in.Project.DefaultBranch || r.pipeline.Tag || r.origin.forRequest() {
		return false
	}
	return r.onBranch() || in.memory.Is("on-default", r.pipeline.SHA)
}

// findRequest returns the merge request that a result belongs to, or one with no IID.
// fresh says that it comes from the API, whole and up to date.
func (in *arrival) findRequest(r result, lookUp bool) (mr topic, fresh bool) {
	// A branch's pipeline names no merge request, and can end before the news of its push is in.
	var open []topic
	if lookUp && r.onBranch() {
		in.fetch(&open, "/merge_requests?state=opened&per_page=100&source_branch=%s", url.QueryEscape(r.pipeline.Ref))
	}
	if i := slices.IndexFunc(open, func(mr topic) bool { return !mr.fork() }); i >= 0 {
		return open[i], true
	}
	if mr.IID = r.origin.Request; r.request != nil {
		mr = *r.request
	} else if mr.IID == 0 {
		in.memory.Load("request-of", r.pipeline.SHA, &mr.IID)
	}
	wanted := mr.IID != 0 && (lookUp || in.memory.Writers(mr.IID, nil) == forge.Writers{})
	fresh = wanted && in.fetch(&mr, "/merge_requests/%d", mr.IID)
	return mr, fresh
}

func (in *arrival) onRequest(event *channel.Event, r result, mr topic, fresh bool) {
	if !fresh && r.request == nil && !r.onBranch() && in.memory.Writers(mr.IID, nil) == (forge.Writers{}) {
		// A maintainer can run a fork's code here, so the sender proves nothing.
		event.Author = forge.Unknown
	}
	if fresh && r.origin.forRequest() {
		event.Commit = in.testedHead(r.pipeline.SHA, mr)
	}
	thread, writers := in.requestThread(mr)
	if thread.Title == "" {
		thread.Title, thread.Author = fmt.Sprintf("MR !%d in %s", mr.IID, in.project), ""
	}
	if fresh {
		// The API's word on the head lags behind a push, so it counts only where the pipeline agrees.
		thread.Moved, thread.Closed = mr.head() == event.Commit, new(mr.closed())
	}
	event.Thread, event.ReplyTo = thread, in.replyTo(fmt.Sprintf("!%d", mr.IID))
	if mr.SourceBranch != "" && !mr.fork() {
		event.Branch = mr.SourceBranch
	}
	in.memory.SetTrust(event, writers)

	// Until the push itself has been heard of, only its pipeline tells who made it.
	var heard string
	in.memory.Load("heard-head", mr.IID, &heard)
	if event.Trust != channel.ByAuthor && heard != event.Commit && !in.memory.Trusts(event.Author) &&
		!in.memory.WePushed(event.Commit) && !in.isSelf(event.Author) {
		event.Trust = channel.ByAuthor
	}
}

// testedHead returns the merge request's commit that a pipeline tested. One for merged
// results runs on a commit that GitLab has made of the base and that one.
func (in *arrival) testedHead(sha string, mr topic) string {
	wasHead := func(sha string) bool {
		var number int
		in.memory.Load("request-of", sha, &number)
		return sha == mr.head() || number == mr.IID
	}
	var commit struct {
		Parents []string `json:"parent_ids"`
	}
	if !wasHead(sha) && in.fetch(&commit, "/repository/commits/%s", sha) && len(commit.Parents) == 2 && wasHead(commit.Parents[1]) {
		return commit.Parents[1]
	}
	return sha
}
