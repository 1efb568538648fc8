package github

import (
	"strconv"
	"strings"
	"time"
)

// These types hold the fields that Earshot reads. Webhooks and the REST API
// share them.

const botSuffix = "[bot]"

type user struct{ Login, Type string }

func (u user) bot() bool { return u.Type == "Bot" || strings.HasSuffix(u.Login, botSuffix) }

func logins(users []user) (names []string) {
	for _, u := range users {
		names = append(names, u.Login)
	}
	return names
}

type repository struct {
	ID            int64
	FullName      string `json:"full_name"`
	DefaultBranch string `json:"default_branch"`
	Owner         user
}

// envelope is what any event may have.
type envelope struct {
	Action       string
	Sender       user
	Repository   repository
	Organization user
}

type payload struct {
	PullRequest *pull `json:"pull_request"`
	Issue       *issue
	Comment     *comment
	Review      *review

	target

	CheckRun    *checkRun    `json:"check_run"`
	CheckSuite  *checkSuite  `json:"check_suite"`
	WorkflowRun *workflowRun `json:"workflow_run"`
	WorkflowJob *workflowJob `json:"workflow_job"`

	// A commit status.
	ID                               int64
	SHA, State, Context, Description string
	TargetURL                        string `json:"target_url"`
	Branches                         []struct {
		Name   string
		Commit struct{ SHA string }
	}

	// A push.
	Ref, After, Compare string
	Deleted, Forced     bool
	HeadCommit          struct{ Message string } `json:"head_commit"`

	Release          release
	Deployment       struct{ SHA, Environment string }
	DeploymentStatus struct {
		State, Description string
		URL                string `json:"target_url"`
	} `json:"deployment_status"`
}

// target is the label, the person or the team that a change is about.
type target struct {
	Label             struct{ Name string }
	Assignee          user
	RequestedReviewer user                  `json:"requested_reviewer"`
	RequestedTeam     struct{ Slug string } `json:"requested_team"`
}

// An issueEvent is an entry in the list of what has happened to an issue or a pull request.
type issueEvent struct {
	target
	ID              int64
	Event           string
	Actor, Assigner user
	ReviewRequester user      `json:"review_requester"`
	CreatedAt       time.Time `json:"created_at"`
}

type release struct {
	ID      int64
	TagName string `json:"tag_name"`
	Name    string
	Author  user
	URL     string `json:"html_url"`
	// PublishedAt is zero for a draft.
	PublishedAt time.Time `json:"published_at"`
}

func (r release) when() times { return times{r.PublishedAt, r.PublishedAt} }

type times struct {
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

func (t times) when() times { return t }

// topic is what an issue and a pull request share.
type topic struct {
	times
	Number             int
	Title, Body, State string
	User               user
	URL                string    `json:"html_url"`
	ClosedAt           time.Time `json:"closed_at"`
	Labels             []struct{ Name string }
	Assignees          []user
}

func (t topic) item() string { return "#" + strconv.Itoa(t.Number) }

func (t topic) labels() (names []string) {
	for _, label := range t.Labels {
		names = append(names, label.Name)
	}
	return names
}

func (t topic) closed() bool { return t.State == "closed" }

type issue struct {
	topic
	PullRequest *struct{} `json:"pull_request"`
}

type pull struct {
	topic
	Head, Base branch
	Draft      bool
	Merged     bool
	MergedAt   time.Time `json:"merged_at"`
	Reviewers  []user    `json:"requested_reviewers"`
}

type branch struct {
	Ref, SHA string
	// Repo is zero once a fork is deleted.
	Repo repository
	User user
}

func (p pull) fork() bool { return p.Head.Repo.ID != p.Base.Repo.ID }

type comment struct {
	times
	ID        int64
	Body      string
	User      user
	URL       string `json:"html_url"`
	IssueURL  string `json:"issue_url"`
	PullURL   string `json:"pull_request_url"`
	Path      string
	Line      int
	CommitID  string `json:"commit_id"`
	InReplyTo int64  `json:"in_reply_to_id"`
}

type review struct {
	ID          int64
	Body, State string
	User        user
	URL         string    `json:"html_url"`
	SubmittedAt time.Time `json:"submitted_at"`
}

// progress is what every kind of CI report has.
type progress struct {
	ID                       int64
	Name, Status, Conclusion string
	HeadSHA                  string `json:"head_sha"`
	HeadBranch               string `json:"head_branch"`
	URL                      string `json:"html_url"`
	PullRequests             []pull `json:"pull_requests"`
}

type checkSuite struct {
	progress
	App struct{ Slug, Name string }
}

type checkRun struct {
	checkSuite
	Suite  progress `json:"check_suite"`
	Output struct{ Title, Summary, Text string }
}

type workflowRun struct {
	progress
	times
	Event          string
	WorkflowID     int64 `json:"workflow_id"`
	SuiteID        int64 `json:"check_suite_id"`
	Attempt        int   `json:"run_attempt"`
	Actor          user
	HeadRepository repository `json:"head_repository"`
}

type workflowJob struct {
	progress
	RunID   int64 `json:"run_id"`
	Attempt int   `json:"run_attempt"`
	Steps   []struct{ Name, Conclusion string }
}
