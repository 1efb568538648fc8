package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Topic is a merge request or, without a Branch, an issue.
type Topic struct {
	Number              int
	Author, Title, Body string
	// Fork is the owner of the fork that Branch is in, if it is in one.
	Fork               string
	Branch, Head, Base string
	// Files are what the merge request changes at Head.
	Files                        []File
	Labels, Assignees, Reviewers []string
	Closed, Merged, Confidential bool
	Reactions                    []string

	created, updated time.Time
	versions         []version
}

// Name is "#1" or "!1".
func (t Topic) Name() string {
	if t.Branch == "" {
		return fmt.Sprintf("#%d", t.Number)
	}
	return fmt.Sprintf("!%d", t.Number)
}

// Draft reports whether it is one, which only its title decides.
func (t Topic) Draft() bool { return t.Branch != "" && strings.HasPrefix(t.Title, "Draft:") }

func (t *Topic) kind() (kind, collection string) {
	if t.Branch == "" {
		return "issue", "issues"
	}
	return "merge_request", "merge_requests"
}

func (t *Topic) state() string {
	switch {
	case t.Merged:
		return "merged"
	case t.Closed:
		return "closed"
	}
	return "opened"
}

func (s *Server) find(name string) *Topic {
	if i := slices.IndexFunc(s.topics, func(t *Topic) bool { return t.Name() == name }); i >= 0 {
		return s.topics[i]
	}
	return nil
}

func (s *Server) mustFind(name string) *Topic {
	t := s.find(name)
	if t == nil {
		s.tb.Fatalf("the project has no %s", name)
	}
	return t
}

// Topics returns the issues and merge requests, oldest first.
func (s *Server) Topics() []Topic {
	defer s.lock()()
	return each(s.topics, func(t *Topic) Topic { return *t })
}

// Open opens an issue or a merge request, and returns its name.
func (s *Server) Open(t Topic) string {
	defer s.lock()()
	return s.open(t).Name()
}

func (s *Server) open(t Topic) *Topic {
	t.Number = 1
	for s.find(t.Name()) != nil {
		t.Number++
	}
	t.created = s.tick()
	if t.updated = t.created; t.Branch != "" {
		t.Base = cmp.Or(t.Base, DefaultBranch)
		t.versions = []version{{s.newID(), t.Head, t.Files}}
	}
	s.topics = append(s.topics, &t)
	s.queueTopic(t.Author, Topic{}, &t, object{"action": "open"})
	return &t
}

// Update has someone change a topic, such as its labels, its title or whether it is closed. A new Head is a push.
func (s *Server) Update(by, name string, change func(*Topic)) {
	defer s.lock()()
	s.update(by, s.mustFind(name), change)
}

// Merge has someone merge a merge request.
func (s *Server) Merge(by, name string) {
	s.Update(by, name, func(t *Topic) { t.Merged, t.Closed = true, true })
}

func (s *Server) update(by string, t *Topic, change func(*Topic)) {
	before := *t
	t.Labels, t.Assignees, t.Reviewers = slices.Clone(t.Labels), slices.Clone(t.Assignees), slices.Clone(t.Reviewers)
	change(t)
	t.updated = s.tick()
	more := object{"action": "update"}
	switch {
	case t.Merged != before.Merged:
		more["action"] = "merge"
	case t.Closed && !before.Closed:
		more["action"] = "close"
	case t.Closed != before.Closed:
		more["action"] = "reopen"
	case t.Head != before.Head:
		more["oldrev"], t.versions = before.Head, append(t.versions, version{s.newID(), t.Head, t.Files})
	}
	s.queueTopic(by, before, t, more)
}

// Push has someone push a commit to one of the project's branches.
func (s *Server) Push(by, branch, commit string) {
	defer s.lock()()
	s.queue("push", "", object{
		"ref": "refs/heads/" + branch, "after": commit, "user_username": by, "user_name": "Person " + by,
		"commits": []object{{"id": commit, "message": "Work\n"}},
	})
	for _, t := range s.topics {
		if t.Branch == branch && t.Fork == "" && !t.Closed {
			s.update(by, t, func(t *Topic) { t.Head = commit })
		}
	}
}

// shared has what the API and webhooks say of a topic in the same words.
func (s *Server) shared(t *Topic) object {
	o := object{"iid": t.Number, "title": t.Title, "description": orNull(t.Body), "state": t.state()}
	if t.Branch == "" {
		return with(o, object{"confidential": t.Confidential})
	}
	return with(o, object{
		"source_branch": t.Branch, "target_branch": t.Base, "draft": t.Draft(),
		"source_project_id": projectID(t.Fork), "target_project_id": projectID(""),
	})
}

func (s *Server) urlOf(t *Topic) string {
	_, collection := t.kind()
	return fmt.Sprintf("%s/%s/-/%s/%d", s.URL, s.Project, collection, t.Number)
}

const apiTime = "2006-01-02T15:04:05.000Z"

// listed is a topic as the API lists it. Unlike a webhook, it does not say whose fork it is from.
func (s *Server) listed(t *Topic) object {
	o := with(s.shared(t), object{
		"author": account(t.Author), "web_url": s.urlOf(t), "labels": append([]string{}, t.Labels...),
		"assignees":  each(t.Assignees, account),
		"created_at": t.created.Format(apiTime), "updated_at": t.updated.Format(apiTime),
	})
	if t.Branch != "" {
		o["sha"], o["reviewers"] = t.Head, each(t.Reviewers, account)
	}
	return o
}

func (s *Server) getTopic(c call) (int, any) {
	o := s.listed(c.topic)
	if c.topic.Branch == "" {
		return http.StatusOK, o
	}
	o["head_pipeline"] = nil
	for _, p := range s.pipelines {
		// That of an earlier commit stays until there is another.
		if p.Parent == 0 && (p.Request == c.topic.Name() || p.Request == "" && p.Branch == c.topic.Branch && c.topic.Fork == "") {
			o["head_pipeline"] = s.pipelineObject(p)
		}
	}
	return http.StatusOK, o
}

func (s *Server) listTopics(c call) (int, any) {
	query := c.URL.Query()
	fits := func(name, value string) bool { return !query.Has(name) || query.Get(name) == value }
	after, err := time.Parse(time.RFC3339, cmp.Or(query.Get("created_after"), "2000-01-01T00:00:00Z"))
	if err != nil || !slices.Contains([]string{"", "all", "opened", "closed", "merged", "locked"}, query.Get("state")) {
		return http.StatusBadRequest, object{"error": "state or created_after does not have a valid value"}
	}
	var found []object
	for _, t := range slices.Backward(s.topics) {
		_, collection := t.kind()
		if collection == c.PathValue("sort") && (fits("state", "all") || fits("state", t.state())) && fits("source_branch", t.Branch) &&
			fits("author_username", t.Author) && fits("confidential", fmt.Sprint(t.Confidential)) && !t.created.Before(after) {
			found = append(found, s.listed(t))
		}
	}
	return s.page(c, found)
}

func (in input) fault() object {
	switch {
	case strings.TrimSpace(in.Title) == "":
		return object{"title": []string{"can't be blank"}}
	case utf8.RuneCountInString(in.Title) > 255:
		return object{"title": []string{"is too long (maximum is 255 characters)"}}
	case len(in.Description) > 1<<20:
		return object{"description": []string{"is too long (maximum is 1 MiB)"}}
	}
	return nil
}

func (s *Server) postIssue(c call) (int, any) {
	if fault := c.input.fault(); fault != nil {
		return refuse(http.StatusBadRequest, fault)
	}
	return http.StatusCreated, s.listed(s.open(Topic{Author: s.Login, Title: c.input.Title, Body: s.obey(c.input.Description)}))
}

func (s *Server) postRequest(c call) (int, any) {
	in := c.input
	t := Topic{Author: s.Login, Title: in.Title, Branch: in.SourceBranch, Base: in.TargetBranch, Head: strings.Repeat("c", 40)}
	if s.Heads != nil {
		t.Head = s.Heads(t.Branch)
	}
	switch {
	case t.Branch == "" || t.Base == "":
		return http.StatusBadRequest, object{"error": "source_branch is missing, target_branch is missing"}
	case in.fault() != nil:
		return refuse(http.StatusBadRequest, in.fault())
	case t.Branch == t.Base:
		return refuse(http.StatusUnprocessableEntity, []string{"You can't use same project/branch for source and target"})
	case t.Head == "" || s.Heads != nil && s.Heads(t.Base) == "":
		return refuse(http.StatusBadRequest, object{"source_branch or target_branch": []string{"does not exist"}})
	}
	for _, other := range s.topics {
		if other.Branch == t.Branch && other.Base == t.Base && other.Fork == "" && !other.Closed {
			const exists = "Another open merge request already exists for this source branch: "
			return refuse(http.StatusConflict, []string{exists + other.Name()})
		}
	}
	t.Body = s.obey(in.Description)
	return http.StatusCreated, s.listed(s.open(t))
}

// putTopic makes labels that do not exist, and passes over people who are no members, as GitLab does.
func (s *Server) putTopic(c call) (int, any) {
	in := c.input
	if !slices.Contains([]string{"", "close", "reopen"}, in.StateEvent) || in == (input{}) {
		return http.StatusBadRequest, object{"error": "state_event does not have a valid value, or there is no parameter"}
	}
	names := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	if in.AddLabels+in.RemoveLabels != "" || in.AssigneeIDs != nil {
		s.update(s.Login, c.topic, func(t *Topic) {
			t.Labels = slices.DeleteFunc(append(t.Labels, names(in.AddLabels)...), func(label string) bool {
				return slices.Contains(names(in.RemoveLabels), label)
			})
			if t.Labels = slices.Compact(slices.Sorted(slices.Values(t.Labels))); in.AssigneeIDs != nil {
				t.Assignees = slices.DeleteFunc(slices.Clone(s.Members), func(name string) bool {
					return !slices.Contains(*in.AssigneeIDs, userID(name))
				})
			}
		})
	}
	if closed := in.StateEvent == "close"; in.StateEvent != "" && closed != c.topic.Closed {
		s.update(s.Login, c.topic, func(t *Topic) { t.Closed = closed })
	}
	return s.getTopic(c)
}
