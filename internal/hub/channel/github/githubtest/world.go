package githubtest

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// A Topic is a pull request or, without a Branch, an issue.
type Topic struct {
	Number              int
	Author, Title, Body string
	// Fork is the owner of the fork that Branch is in, if it is in one.
	Fork                  string
	Branch, Head, Base    string
	Draft, Closed, Merged bool
	// Reviewers are those who have been asked for a review, and have yet to give it.
	Labels, Assignees, Reviewers []string
	Reactions                    []string

	created, updated, closedAt time.Time
	events                     []object
}

// A Comment is on a Topic, on its code if it has a Path, or on a Commit.
type Comment struct {
	ID           int64
	Number       int
	Commit       string
	Author, Body string
	Path         string
	// Line is 1 unless it is set. StartLine is set for a range, and Side is "LEFT" for removed lines.
	Line, StartLine int
	Side            string
	InReplyTo       int64
	Reactions       []string

	at time.Time
}

type push struct {
	fork, branch, commit, by string
	at                       time.Time
}

const site = "https://github.example/" + Repo

func account(login string) object {
	if strings.HasSuffix(login, "[bot]") {
		return object{"login": login, "type": "Bot"}
	}
	return object{"login": login, "type": "User"}
}

func repository(fork string) object {
	owner := cmp.Or(fork, Owner)
	id := crc32.ChecksumIEEE([]byte(owner))
	return object{"id": id, "full_name": owner + "/widgets", "default_branch": DefaultBranch, "owner": account(owner)}
}

func (t *Topic) state() string {
	if t.Closed {
		return "closed"
	}
	return "open"
}

func (t *Topic) shared() object {
	o := object{
		"number": t.Number, "title": t.Title, "body": t.Body, "state": t.state(), "user": account(t.Author),
		"html_url": fmt.Sprintf("%s/issues/%d", site, t.Number), "created_at": t.created, "updated_at": t.updated, "closed_at": nil,
		"labels": labels(t.Labels), "assignees": accounts(t.Assignees),
	}
	if t.Closed {
		o["closed_at"] = t.closedAt
	}
	if t.Branch != "" {
		o["html_url"] = fmt.Sprintf("%s/pull/%d", site, t.Number)
	}
	return o
}

func (t *Topic) issue() object {
	if t.Branch != "" {
		return with(t.shared(), object{"pull_request": object{}})
	}
	return t.shared()
}

// brief is a pull request as CI events name it.
func (t *Topic) brief() object {
	return object{
		"number": t.Number,
		"head":   object{"ref": t.Branch, "sha": t.Head, "repo": repository(t.Fork)},
		"base":   object{"ref": t.Base, "repo": repository("")},
	}
}

func (t *Topic) pull() object {
	o := with(with(t.shared(), t.brief()), object{"draft": t.Draft, "merged_at": nil, "requested_reviewers": accounts(t.Reviewers)})
	if t.Merged {
		o["merged_at"] = t.closedAt
	}
	return o
}

func (c *Comment) object() object {
	o := object{
		"id": c.ID, "body": c.Body, "user": account(c.Author), "created_at": c.at, "updated_at": c.at,
		"html_url": fmt.Sprintf("%s/issues/%d#comment-%d", site, c.Number, c.ID),
	}
	switch {
	case c.Commit != "":
		o["commit_id"] = c.Commit
	case c.Path != "":
		o["path"], o["line"], o["pull_request_url"] = c.Path, max(c.Line, 1), fmt.Sprintf("%s/pulls/%d", site, c.Number)
	default:
		o["issue_url"] = fmt.Sprintf("%s/issues/%d", site, c.Number)
	}
	if c.InReplyTo != 0 {
		o["in_reply_to_id"] = c.InReplyTo
	}
	return o
}

// Open opens a pull request or an issue, and returns its number.
func (s *Server) Open(topic Topic) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open(topic).Number
}

func (s *Server) open(t Topic) *Topic {
	if t.Branch != "" && s.head(t.Fork, t.Branch) != t.Head {
		s.pushes = append(s.pushes, push{t.Fork, t.Branch, t.Head, t.Author, s.tick()})
	}
	t.Number, t.Base, t.created = len(s.topics)+1, cmp.Or(t.Base, DefaultBranch), s.tick()
	t.updated = t.created
	s.topics = append(s.topics, &t)
	s.announce(&t, "opened", t.Author)
	s.announceFirstChanges(&t)
	return &t
}

func (s *Server) announce(t *Topic, action, by string) {
	if t.Branch == "" {
		s.queue("issues", action, by, object{"issue": t.issue()})
	} else {
		s.queue("pull_request", action, by, object{"pull_request": t.pull()})
	}
}

func (s *Server) head(fork, branch string) (commit string) {
	for _, p := range s.pushes {
		if p.fork == fork && p.branch == branch {
			commit = p.commit
		}
	}
	return commit
}

// Push moves a branch of the repository, and any pull request from it.
func (s *Server) Push(by, branch, commit string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := s.tick()
	s.pushes = append(s.pushes, push{"", branch, commit, by, at})
	s.queue("push", "", by, object{"ref": "refs/heads/" + branch, "after": commit})
	for _, t := range s.topics {
		if t.Fork == "" && t.Branch == branch && !t.Closed {
			t.Head, t.updated = commit, at
			s.announce(t, "synchronize", by)
		}
	}
}

// Retarget gives a pull request another base.
func (s *Server) Retarget(by string, number int, base string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.topics[number-1]
	t.Base, t.updated = base, s.tick()
	s.announce(t, "edited", by)
}

// Close closes a pull request or an issue.
func (s *Server) Close(by string, number int) { s.turn(by, number, "closed", false) }

// Merge merges a pull request.
func (s *Server) Merge(by string, number int) { s.turn(by, number, "closed", true) }

// Reopen opens a closed pull request or issue again.
func (s *Server) Reopen(by string, number int) { s.turn(by, number, "reopened", false) }

func (s *Server) turn(by string, number int, action string, merged bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setState(s.topics[number-1], by, action, merged)
}

func (s *Server) setState(t *Topic, by, action string, merged bool) {
	t.Closed, t.Merged, t.updated = action == "closed", merged, s.tick()
	t.closedAt, t.events = t.updated, append(t.events, object{"id": s.newID(), "event": action, "actor": account(by), "created_at": t.updated})
	s.announce(t, action, by)
}

// Comment writes a comment, and returns its ID.
func (s *Server) Comment(comment Comment) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.comment(comment).ID
}

func (s *Server) comment(c Comment) *Comment {
	added := s.addComment(c)
	if c.Commit == "" && c.Path != "" {
		s.review(c.Author, s.topics[c.Number-1], "commented", "")
	}
	return added
}

func (s *Server) addComment(c Comment) *Comment {
	c.ID, c.at = s.newID(), s.tick()
	s.comments = append(s.comments, &c)
	if c.Commit != "" {
		s.queue("commit_comment", "created", c.Author, object{"comment": c.object()})
		return &c
	}
	t := s.topics[c.Number-1]
	if t.updated = c.at; c.Path == "" {
		s.queue("issue_comment", "created", c.Author, object{"issue": t.issue(), "comment": c.object()})
		return &c
	}
	s.queue("pull_request_review_comment", "created", c.Author, object{"pull_request": t.pull(), "comment": c.object()})
	return &c
}

// Review submits a review: "approved", "changes_requested" or "commented".
func (s *Server) Review(by string, number int, state, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.review(by, s.topics[number-1], state, body)
}

func (s *Server) review(by string, t *Topic, state, body string) {
	t.updated, t.Reviewers = s.tick(), without(t.Reviewers, by)
	review := object{"id": s.newID(), "user": account(by), "state": state, "body": body, "submitted_at": t.updated}
	review["html_url"] = fmt.Sprintf("%s/pull/%d#pullrequestreview-%d", site, t.Number, review["id"])
	s.queue("pull_request_review", "submitted", by, object{"pull_request": t.pull(), "review": review})
	// The API, unlike webhooks, has states in capitals.
	s.reviews = append(s.reviews, with(review, object{"state": strings.ToUpper(state), "number": t.Number}))
}

// Topics returns the pull requests and issues, oldest first.
func (s *Server) Topics() []Topic { return copies(s, &s.topics) }

// Comments returns the comments of every sort, oldest first.
func (s *Server) Comments() []Comment { return copies(s, &s.comments) }

func copies[T any](s *Server, of *[]*T) (all []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range *of {
		all = append(all, *one)
	}
	return all
}
