package link

import "context"

// Publishing is the part of a [Runner] that pushes a Worker's work, with the
// runner's own access to the remote. A push takes the work as it was last delivered.
type Publishing interface {
	// PlanPush says what Push would send, and changes nothing on the remote.
	PlanPush(ctx context.Context, req PushRequest) (Push, error)
	// Push sends the commit that was planned, or fails. It replaces no commit but
	// Earshot's own, and those only if the branch is still as the plan found it.
	Push(ctx context.Context, req PushRequest) (Push, error)
	// FindConflict fetches, and tries the branch that a Worker pushed against its base.
	FindConflict(ctx context.Context, req ConflictRequest) (Conflict, error)
}

// A PushRequest says where a Worker's work is to go.
type PushRequest struct {
	Fence
	// Repo is the "owner/name" of one of the workspace's remotes, and Host is where.
	Repo string   `json:"repo"`
	Host CodeHost `json:"host,omitzero"`
	// Branch is the one to push. Base is the branch that it starts from if it is new.
	Branch string `json:"branch"`
	Base   string `json:"base"`
	// Commit, for Push, is that of the plan.
	Commit string `json:"commit,omitempty"`
}

// A Push is what a branch on the remote gains.
type Push struct {
	// Commit is the branch's new tip. The same work always gives the same one.
	Commit string `json:"commit"`
	// UpToDate says that the remote has it already.
	UpToDate bool `json:"up_to_date,omitempty"`
	// Stat is one line: "2 files changed, 5 insertions(+)".
	Stat string `json:"stat,omitempty"`
	// CI names the files of CI configuration that it touches, or is empty.
	CI string `json:"ci,omitempty"`
	// LeftOut names the files whose changes by the user's own commits are in the work, but not in the push.
	LeftOut string `json:"left_out,omitempty"`
}

// A ConflictRequest names a Worker that has pushed.
type ConflictRequest struct {
	Worker string `json:"worker"`
	// Base is the branch that its pull request goes into. Empty means that of its last push.
	Base string `json:"base,omitempty"`
}

// A Conflict is what keeps a pushed branch from being merged. It is zero if nothing does.
type Conflict struct {
	// Commit is the branch's tip, and Base the name of the branch that it conflicts with.
	Commit string `json:"commit,omitempty"`
	Base   string `json:"base,omitempty"`
	// Files names the first few of them.
	Files string `json:"files,omitempty"`
}

func (r Remote) FindConflict(ctx context.Context, req ConflictRequest) (Conflict, error) {
	return ask[Conflict](ctx, r, "FindConflict", req)
}

func (r Remote) PlanPush(ctx context.Context, req PushRequest) (Push, error) {
	return ask[Push](ctx, r, "PlanPush", req)
}

func (r Remote) Push(ctx context.Context, req PushRequest) (Push, error) {
	return ask[Push](ctx, r, "Push", req)
}
