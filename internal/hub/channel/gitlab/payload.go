package gitlab

import (
	"cmp"
	"net/url"
	"strings"
	"time"

	"earshot/internal/lazy"
)

// These types hold the fields that Earshot reads. Times stay text, since
// GitLab writes them in several ways.

type user struct {
	ID             int64
	Username, Name string
}

var botName = lazy.Regexp(`^((project|group)_\d+_bot|service_account_)`)

func (u user) bot() bool { return botName().MatchString(u.Username) }

type project struct {
	Path          string `json:"path_with_namespace"`
	DefaultBranch string `json:"default_branch"`
}

// envelope is what any event may have.
type envelope struct {
	Kind      string `json:"object_kind"`
	EventName string `json:"event_name"`
	User      user
	// A push names its sender in these.
	Username   string `json:"user_username"`
	UserName   string `json:"user_name"`
	Project    project
	Repository struct{ Homepage string }
}

// path names the project. A job event of an older GitLab has only its address.
func (e envelope) path() string {
	home, err := url.Parse(e.Repository.Homepage)
	if err != nil {
		return e.Project.Path
	}
	return cmp.Or(e.Project.Path, strings.Trim(home.Path, "/"))
}

// topic is a merge request or an issue.
type topic struct {
	IID                            int
	Title, Description, State, URL string
	AuthorID                       int64 `json:"author_id"`
	// Action and OldRev are set in its own events.
	Action    string
	OldRev    string
	UpdatedAt string `json:"updated_at"`

	SourceBranch    string `json:"source_branch"`
	TargetBranch    string `json:"target_branch"`
	SourceProjectID int64  `json:"source_project_id"`
	TargetProjectID int64  `json:"target_project_id"`
	Source          project
	LastCommit      struct{ ID string } `json:"last_commit"`
	Draft           bool

	// Webhooks name the assignees only beside the topic of their own event.
	Labels, Assignees []tag

	// The API has these in place of AuthorID and LastCommit, and no Source.
	Author user
	SHA    string
}

func (t topic) head() string { return cmp.Or(t.LastCommit.ID, t.SHA) }

// updated is zero if the time cannot be read.
func (t topic) updated() time.Time {
	at, err := time.Parse(time.RFC3339, t.UpdatedAt)
	if err != nil {
		at, _ = time.Parse("2006-01-02 15:04:05 MST", t.UpdatedAt)
	}
	return at
}

func (t topic) fork() bool   { return t.SourceProjectID != t.TargetProjectID }
func (t topic) closed() bool { return t.State == "closed" || t.State == "merged" }

type topicEvent struct {
	Topic   topic `json:"object_attributes"`
	Changes struct {
		Draft                        struct{ Previous, Current bool }
		Title, Description           any
		TargetBranch                 any `json:"target_branch"`
		Labels, Assignees, Reviewers tagChange
	}
	Labels, Assignees, Reviewers []tag
}

// A position is the line of a diff that a note is on. One that was removed has only an OldLine.
type position struct {
	Head    string `json:"head_sha"`
	Path    string `json:"new_path"`
	Line    int    `json:"new_line"`
	OldLine int    `json:"old_line"`
}

type noteEvent struct {
	Note struct {
		ID                int64
		Note, URL, Action string
		System            bool
		CommitID          string `json:"commit_id"`
		DiscussionID      string `json:"discussion_id"`
		Position          position
	} `json:"object_attributes"`
	MergeRequest *topic `json:"merge_request"`
	Issue        *topic
}

type pipeline struct {
	ID                            int64
	Ref, SHA, Source, Status, URL string
	Tag                           bool
	FinishedAt                    string `json:"finished_at"`
	// The API has these.
	ProjectID int64  `json:"project_id"`
	WebURL    string `json:"web_url"`
}

type pipelineEvent struct {
	Pipeline     pipeline `json:"object_attributes"`
	MergeRequest *topic   `json:"merge_request"`
	Builds       []job
}

type job struct {
	ID           int64
	Name, Status string
	AllowFailure bool   `json:"allow_failure"`
	Reason       string `json:"failure_reason"`
}

type jobEvent struct {
	Ref, SHA     string
	Tag          bool
	PipelineID   int64  `json:"pipeline_id"`
	ID           int64  `json:"build_id"`
	Name         string `json:"build_name"`
	Status       string `json:"build_status"`
	AllowFailure bool   `json:"build_allow_failure"`
	Reason       string `json:"build_failure_reason"`
}

type pushEvent struct {
	Ref, After string
	Commits    []struct{ ID, Message string }
}

type deploymentEvent struct {
	Status, Environment string
	ShortSHA            string `json:"short_sha"`
	URL                 string `json:"deployable_url"`
}

type releaseEvent struct{ Action, Tag, Name, URL string }
