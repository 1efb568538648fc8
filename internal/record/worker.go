package record

import "time"

// A WorkerState is where a Worker stands.
type WorkerState string

// The states of a Worker.
const (
	WorkerQueued  WorkerState = "queued"
	WorkerRunning WorkerState = "running"
	WorkerWaiting WorkerState = "waiting" // for a job, an approval or its runner
	WorkerBlocked WorkerState = "blocked" // needs a person
	WorkerPaused  WorkerState = "paused"
	WorkerDone    WorkerState = "done"
	WorkerFailed  WorkerState = "failed"
	WorkerStopped WorkerState = "stopped"
)

// Final reports whether nothing can resume the Worker.
func (s WorkerState) Final() bool { return s == WorkerFailed || s == WorkerStopped }

// Live reports whether the Worker has yet to give its report.
func (s WorkerState) Live() bool { return !s.Final() && s != WorkerDone && s != WorkerBlocked }

// A Worker is an isolated agent with one task.
type Worker struct {
	ID        string      `json:"id"`
	Task      string      `json:"task"`
	State     WorkerState `json:"state"`
	Problem   string      `json:"problem,omitempty" doc:"What holds it up."`
	Profile   string      `json:"profile,omitempty"`
	ThreadID  string      `json:"thread_id" doc:"Where it was asked, and where it reports."`
	Threads   []string    `json:"threads"`
	Jobs      []string    `json:"jobs"`
	Report    *Report     `json:"report" doc:"Its latest final report, or null."`
	Runner    string      `json:"runner,omitempty"`
	Workspace string      `json:"workspace,omitempty"`
	Branch    string      `json:"branch,omitempty"`
	Outside   bool        `json:"outside" doc:"It has read content from someone who is not trusted."`
	Created   time.Time   `json:"created"`
	Updated   time.Time   `json:"updated"`
	Forgotten bool        `json:"forgotten,omitempty"`

	HasChanges bool `json:"has_changes" doc:"It has delivered something to diff and apply, with or without a branch."`

	Share  string   `json:"share,omitempty" doc:"Which of one Trigger's several Workers it is: 2 of 3."`
	Parent string   `json:"parent,omitempty" doc:"The Worker that delegated its task, and gets its report."`
	Parts  []string `json:"parts,omitempty" doc:"The Workers that it has delegated to."`

	Plan      Plan      `json:"plan,omitempty" doc:"Its checklist."`
	Agreement Agreement `json:"agreement,omitempty" doc:"If it is to plan first: wanted, proposed or agreed."`

	// Origin is the Trigger that it was started for.
	Origin    string  `json:"-"`
	ReplyTo   Address `json:"-"`
	PrivateTo string  `json:"-"`
	// SecondHand says that its task was written with outside content in view.
	SecondHand bool `json:"-"`
	// Root is the Worker at the top of a part's tree, and empty for any other.
	Root string `json:"-"`
	// FollowUp wakes the Router at the Worker's end.
	FollowUp bool `json:"-"`
}

// A Report is what a Worker says of its task.
type Report struct {
	ID    string   `json:"id"`
	Text  string   `json:"text"`
	Cites []string `json:"cites"`
}
