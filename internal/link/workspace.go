package link

import "context"

// Workspaces is the part of a [Runner] that holds files and git history.
type Workspaces interface {
	// Prepare makes the Worker's own clone. For a Worker that has one, it
	// answers as it did the first time.
	Prepare(ctx context.Context, req PrepareRequest) (Checkout, error)
	// File reads, writes or edits one file of the Worker's clone.
	File(ctx context.Context, req FileRequest) (FileResult, error)
	// Deliver commits whatever is uncommitted in the Worker's clone and brings
	// its commits into the workspace as the branch earshot/<worker id>.
	Deliver(ctx context.Context, req DeliverRequest) (Branch, error)
	// Diff returns the patch from the Worker's base to its branch.
	Diff(ctx context.Context, worker string) (Patch, error)
	// Apply applies that patch to the user's files: all of it, or none.
	Apply(ctx context.Context, worker string) (Patch, error)
}

// A Workspace is a folder that a runner works on.
type Workspace struct {
	Name string `json:"name"`
	// Repos has the "owner/name" of each git remote.
	Repos []string `json:"repos"`
	// Git is false for a plain folder, which is worked on in place.
	Git bool `json:"git"`
	// Services has the loopback addresses that its jobs can reach.
	Services []string `json:"services,omitempty"`
}

// A PrepareRequest says where a Worker starts.
type PrepareRequest struct {
	Fence
	// Workspace is a name from [Info]; empty means the default.
	Workspace string `json:"workspace"`
	// Commit is the commit to start from. When it is empty, the Worker starts
	// from HEAD plus the user's uncommitted changes. When it cannot be had, the
	// Worker starts from HEAD alone, and [Checkout.Notice] says so.
	Commit string `json:"commit,omitempty"`
	// Repo and Ref say where to fetch a Commit that the workspace lacks.
	Repo string `json:"repo,omitempty"`
	Ref  string `json:"ref,omitempty"`
}

// A Checkout describes what a Worker starts from.
type Checkout struct {
	Workspace string `json:"workspace"`
	// Commit is the user's commit under the clone; empty in a plain folder.
	Commit string `json:"commit,omitempty"`
	// Base names it for people: "main at 1a2b3c4 plus uncommitted changes".
	Base    string `json:"base"`
	InPlace bool   `json:"in_place,omitempty"`
	// Outside is set by the hub when the code is from someone who is not trusted.
	Outside bool `json:"outside,omitempty"`
	// Notice is something that both the Worker and the user should know.
	Notice string `json:"notice,omitempty"`
	// Instructions is the text of InstructionsFile: AGENTS.md, or else CLAUDE.md.
	Instructions     string `json:"instructions,omitempty"`
	InstructionsFile string `json:"instructions_file,omitempty"`
	// Setup is the command that readies the clone. The hub runs it as a job.
	Setup string `json:"setup,omitempty"`
}

// A FileOp is what to do with a file.
type FileOp string

// The file operations.
const (
	ReadFile  FileOp = "read"
	WriteFile FileOp = "write"
	EditFile  FileOp = "edit"
)

// A FileRequest names a file by its path from the root of the Worker's clone.
type FileRequest struct {
	Fence
	Op   FileOp `json:"op"`
	Path string `json:"path"`

	// A read returns up to Lines lines from line Offset (the first is 1) and
	// stops at MaxBytes. Zero means the default. A folder reads as its listing.
	Offset   int `json:"offset,omitempty"`
	Lines    int `json:"lines,omitempty"`
	MaxBytes int `json:"max_bytes,omitempty"`

	// Content is the whole of a written file.
	Content string `json:"content,omitempty"`

	// An edit replaces Old, which must occur exactly once unless All is set.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	All bool   `json:"all,omitempty"`
}

// A FileResult is redacted text for the model: what was read, with a last line
// that says how to go on if there is more, or what was changed.
type FileResult struct {
	Text string `json:"text"`
}

// A DeliverRequest asks for a Worker's work.
type DeliverRequest struct {
	Fence
	// Message is the commit message for changes that are not yet committed.
	Message string `json:"message"`
}

// A Branch is a Worker's work in the user's repository. Its Name is empty when
// the Worker changed nothing or worked in place.
type Branch struct {
	Name string `json:"name,omitempty"`
	// Commits has the full hashes of the Worker's commits, oldest first.
	Commits []string `json:"commits,omitempty"`
	// Stat is one line: "2 files changed, 5 insertions(+)".
	Stat string `json:"stat,omitempty"`
}

// A Patch is the difference that a Worker made.
type Patch struct {
	Branch string   `json:"branch"`
	Files  []string `json:"files"`
	// Diff is redacted, and cut with a note when it is very large.
	Diff string `json:"diff"`
}

func (r Remote) Prepare(ctx context.Context, req PrepareRequest) (Checkout, error) {
	return ask[Checkout](ctx, r, "Prepare", req)
}

func (r Remote) File(ctx context.Context, req FileRequest) (FileResult, error) {
	return ask[FileResult](ctx, r, "File", req)
}

func (r Remote) Deliver(ctx context.Context, req DeliverRequest) (Branch, error) {
	return ask[Branch](ctx, r, "Deliver", req)
}

func (r Remote) Diff(ctx context.Context, worker string) (Patch, error) {
	return ask[Patch](ctx, r, "Diff", worker)
}

func (r Remote) Apply(ctx context.Context, worker string) (Patch, error) {
	return ask[Patch](ctx, r, "Apply", worker)
}
