package link

import "context"

// Workspaces is the part of a [Runner] that holds files and git history.
type Workspaces interface {
	// Prepare makes the Worker's own clone. For a Worker that has one, it
	// answers as it did the first time.
	Prepare(ctx context.Context, req PrepareRequest) (Checkout, error)
	// Sync brings a clone's refs up to date, and makes the clone again if it was
	// removed. Only that, or a From that cannot be had, makes it fail: a remote
	// that cannot be reached is news. A repeat of a call gives its news again.
	Sync(ctx context.Context, req SyncRequest) (Synced, error)
	// File reads, writes, edits or searches the Worker's files.
	File(ctx context.Context, req FileRequest) (FileResult, error)
	// Deliver commits whatever is uncommitted in the Worker's clone and brings
	// its commits into the workspace as the branch earshot/<worker id>.
	Deliver(ctx context.Context, req DeliverRequest) (Branch, error)
	// Diff returns the patch of what the Worker has delivered, which then counts as reviewed.
	Diff(ctx context.Context, worker string) (Patch, error)
	// Apply merges that patch into the user's files: all of it, or none.
	Apply(ctx context.Context, req ApplyRequest) (Patch, error)
}

// A Workspace is a folder that a runner works on.
type Workspace struct {
	Name string `json:"name"`
	// Repos has the "owner/name" of each git remote.
	Repos []string `json:"repos"`
	// Remotes says where those are. Read it through [Workspace.Origins].
	Remotes []Origin `json:"remotes,omitempty"`
	// Git is false for a plain folder, whose work comes back with no branch.
	Git bool `json:"git"`
	// Services has the loopback addresses that its jobs can reach.
	Services []string `json:"services,omitempty"`
	Identity Identity `json:"identity,omitzero"`
}

// An Identity tells a workspace from others, which its name does not: each runner has a "default".
type Identity struct {
	// Code is the same for each copy on any runner: its main remote, and where in that repository it lies. It is empty with no remote.
	Code string `json:"code,omitempty"`
	// Folder stands for its path.
	Folder string `json:"folder"`
}

// Origins returns its remotes. They have no Server in what was stored of a runner by an earlier release.
func (w Workspace) Origins() (origins []Origin) {
	if len(w.Remotes) > 0 {
		return w.Remotes
	}
	for _, repo := range w.Repos {
		origins = append(origins, Origin{Repo: repo})
	}
	return origins
}

// A From names some code: a Worker's, a branch, or a commit.
type From struct {
	// Worker is one of the same workspace, and stands for what it has delivered.
	Worker string `json:"worker,omitempty"`
	// Branch is one of the user's, or of the remote's.
	Branch string `json:"branch,omitempty"`
	// Ref is where the remote has Commit, such as refs/pull/12/head. Without a
	// Commit, it stands for whatever is there now.
	Commit string `json:"commit,omitempty"`
	Ref    string `json:"ref,omitempty"`
	// Base is the branch that a pull request goes into. Empty means the default one.
	Base string `json:"base,omitempty"`
}

// A PrepareRequest says where a Worker starts.
type PrepareRequest struct {
	Fence
	// Workspace is a name from [Info]; empty means the default.
	Workspace string `json:"workspace"`
	// Repo is the "owner/name" of the remote that the task is about, if it names one, and Host is where.
	Repo string   `json:"repo,omitempty"`
	Host CodeHost `json:"host,omitzero"`
	// From is where to start. A Commit that cannot be had only gives a notice.
	From From `json:"from,omitzero"`
	// MayBeGone says the same of its Branch, which an event named and no person.
	MayBeGone bool `json:"may_be_gone,omitempty"`
	// Fresh starts a task with no From at the present head of the remote's default
	// branch. Otherwise it starts from HEAD plus the user's uncommitted changes.
	Fresh bool `json:"fresh,omitempty"`
	// Strangers has the heads of pull requests by people who are not trusted. A
	// branch at one of them stays out of the clone unless From names it.
	Strangers []string `json:"strangers,omitempty"`
	// Outside says that From is a stranger's, though it may not be among those.
	Outside bool `json:"outside,omitempty"`
	// Command is the name of the one that the Worker is started for, if any.
	Command string `json:"command,omitempty"`
}

// A SyncRequest asks for a clone to be brought up to date.
type SyncRequest struct {
	Fence
	// From, if set, is brought in as well.
	From From `json:"from,omitzero"`
	// Pull is the pull request that the Worker started from, as it is now.
	Pull From `json:"pull,omitzero"`
	// Strangers is as in a [PrepareRequest].
	Strangers []string `json:"strangers,omitempty"`
}

// Synced is what a [SyncRequest] led to.
type Synced struct {
	// News tells the Worker what has moved, and is empty if nothing has.
	News string `json:"news,omitempty"`
	// Outside says that From led to one of Strangers.
	Outside bool `json:"outside,omitempty"`
	// Restores is how often the clone has been made again, ever.
	Restores int64 `json:"restores"`
	// Checkout is the clone's, with the setup command as it is configured now.
	Checkout Checkout `json:"checkout"`
}

// A Checkout describes what a Worker starts from.
type Checkout struct {
	Workspace string `json:"workspace"`
	// Identity is that of the workspace when the clone was made. Earlier releases stored none.
	Identity Identity `json:"identity,omitzero"`
	// Commit is the one that the clone started from, without uncommitted changes.
	Commit string `json:"commit,omitempty"`
	// Base names it for people: "main at 1a2b3c4 plus uncommitted changes".
	Base string `json:"base"`
	// Refs tells the Worker, in a few sentences, which refs and commits its clone has.
	Refs string `json:"refs,omitempty"`
	// Changed has some hundreds at most of the paths in which a pull request or a branch that it started from leaves its base.
	Changed []string `json:"changed,omitempty"`
	// Machine tells it what is true where its commands run.
	Machine string `json:"machine,omitempty"`
	// Outside says that the code is from someone who is not trusted.
	Outside bool `json:"outside,omitempty"`
	// Notice is something that both the Worker and the user should know.
	Notice string `json:"notice,omitempty"`
	// Guidance is the user's set-up for agents. Earlier releases stored only Instructions, the text of InstructionsFile.
	Guidance         Guidance `json:"guidance,omitzero"`
	Instructions     string   `json:"instructions,omitempty"`
	InstructionsFile string   `json:"instructions_file,omitempty"`
	// Setup is the command that readies the clone. The hub runs it as a job.
	Setup string `json:"setup,omitempty"`
}

// A DeliverRequest asks for a Worker's work.
type DeliverRequest struct {
	Fence
	// Message is the commit message for changes that are not yet committed.
	Message string `json:"message"`
	// Finished says that the Worker holds the work to be done, and is there to mend
	// it. Only then do the repository's hooks run, and can refuse it.
	Finished bool `json:"finished,omitempty"`
	// SkipHooks lets finished work through though a hook fails, with a notice.
	SkipHooks bool `json:"skip_hooks,omitempty"`
}

// A Branch is a Worker's delivered work.
type Branch struct {
	// Name is empty if the work is on no branch of the user's. It can be had by
	// [Workspaces.Apply] all the same, and Notice says why.
	Name string `json:"name,omitempty"`
	// Commits has the full hashes of the Worker's commits, oldest first.
	Commits []string `json:"commits,omitempty"`
	// Stat is one line: "2 files changed, 5 insertions(+)". It is empty if there is nothing to apply.
	Stat string `json:"stat,omitempty"`
	// Files has some hundreds at most of the paths that it changes, but none that another Worker's work has brought.
	Files []string `json:"files,omitempty"`
	// Base names what the work now stands on, as in a [Checkout].
	Base string `json:"base,omitempty"`
	// Notice names whatever is not on the branch, and each hook that did not pass.
	Notice string `json:"notice,omitempty"`
}

// An ApplyRequest asks for a Worker's work in the user's files.
type ApplyRequest struct {
	Worker string `json:"worker"`
	// Reviewed is the [Patch.Commit] to apply, or its start. Without one, the work
	// is refused if it has changed since its last diff.
	Reviewed string `json:"reviewed,omitempty"`
	// Commit also puts the Worker's commits on the user's present branch.
	Commit bool `json:"commit,omitempty"`
}

// A Patch is the difference that a Worker made.
type Patch struct {
	// Branch is empty if the work is on none.
	Branch string `json:"branch"`
	// Commit names this very state of the work.
	Commit string   `json:"commit"`
	Files  []string `json:"files"`
	// Diff is redacted, and cut with a note when it is very large.
	Diff string `json:"diff"`
	// Committed is the user's new HEAD, after an apply that commits.
	Committed string `json:"committed,omitempty"`
}

func (r Remote) Prepare(ctx context.Context, req PrepareRequest) (Checkout, error) {
	return ask[Checkout](ctx, r, "Prepare", req)
}

func (r Remote) Sync(ctx context.Context, req SyncRequest) (Synced, error) {
	return ask[Synced](ctx, r, "Sync", req)
}

func (r Remote) Deliver(ctx context.Context, req DeliverRequest) (Branch, error) {
	return ask[Branch](ctx, r, "Deliver", req)
}

func (r Remote) Diff(ctx context.Context, worker string) (Patch, error) {
	return ask[Patch](ctx, r, "Diff", worker)
}

func (r Remote) Apply(ctx context.Context, req ApplyRequest) (Patch, error) {
	return ask[Patch](ctx, r, "Apply", req)
}
