package githubtest

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// Label puts a label on a pull request or an issue.
func (s *Server) Label(by string, number int, name string) { s.act(by, number, "labeled", name) }

// Unlabel takes a label off.
func (s *Server) Unlabel(by string, number int, name string) { s.act(by, number, "unlabeled", name) }

// Assign adds an assignee.
func (s *Server) Assign(by string, number int, login string) { s.act(by, number, "assigned", login) }

// Unassign removes an assignee.
func (s *Server) Unassign(by string, number int, login string) {
	s.act(by, number, "unassigned", login)
}

// RequestReview asks a login, or a team such as "octo/core", for a review.
func (s *Server) RequestReview(by string, number int, name string) {
	s.act(by, number, "review_requested", name)
}

// RemoveReviewer withdraws a request for a review.
func (s *Server) RemoveReviewer(by string, number int, name string) {
	s.act(by, number, "review_request_removed", name)
}

func (s *Server) act(by string, number int, action, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.change(s.topics[number-1], by, action, name)
}

// change does nothing, and tells nobody, if the Topic is that way already.
func (s *Server) change(t *Topic, by, action, name string) {
	names := map[string]*[]string{
		"labeled": &t.Labels, "unlabeled": &t.Labels, "assigned": &t.Assignees, "unassigned": &t.Assignees,
		"review_requested": &t.Reviewers, "review_request_removed": &t.Reviewers,
	}[action]
	others := without(*names, name)
	adds := action == "labeled" || action == "assigned" || action == "review_requested"
	if has := len(others) < len(*names); has == adds {
		return
	}
	if *names = others; adds {
		*names = append(others, name)
	}
	t.updated = s.tick()
	s.announceChange(t, by, action, name, t.updated)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return strings.EqualFold(other, name) })
}

// announceFirstChanges follows an opening: what a Topic has from the start is also reported piece by piece.
func (s *Server) announceFirstChanges(t *Topic) {
	for i, names := range [][]string{t.Labels, t.Assignees, t.Reviewers} {
		for _, name := range names {
			// The list of events can date them a little later than the webhooks do.
			s.announceChange(t, t.Author, []string{"labeled", "assigned", "review_requested"}[i], name, t.created.Add(time.Second))
		}
	}
}

func (s *Server) announceChange(t *Topic, by, action, name string, at time.Time) {
	var what object
	listed := object{"id": s.newID(), "event": action, "actor": account(by), "created_at": at}
	switch _, team, isTeam := strings.Cut(name, "/"); {
	case strings.HasSuffix(action, "labeled"):
		what = object{"label": object{"name": name}}
	case strings.HasSuffix(action, "assigned"):
		// GitHub lists the assignee as the actor.
		what, listed["actor"], listed["assigner"] = object{"assignee": account(name)}, account(name), account(by)
	case isTeam:
		what, listed["review_requester"] = object{"requested_team": object{"slug": team}}, account(by)
	default:
		what, listed["review_requester"] = object{"requested_reviewer": account(name)}, account(by)
	}
	t.events = append(t.events, with(listed, what))
	if t.Branch == "" {
		s.queue("issues", action, by, with(what, object{"issue": t.issue()}))
	} else {
		s.queue("pull_request", action, by, with(what, object{"pull_request": t.pull()}))
	}
}

func labels(names []string) []object {
	all := []object{}
	for _, name := range names {
		all = append(all, object{"name": name})
	}
	return all
}

func accounts(logins []string) []object {
	all := []object{}
	for _, login := range logins {
		if !strings.Contains(login, "/") {
			all = append(all, account(login))
		}
	}
	return all
}

func reactToTopic(c call, t *Topic) (int, any) {
	if !slices.Contains(t.Reactions, c.input.Content) {
		t.Reactions = append(t.Reactions, c.input.Content)
	}
	return http.StatusCreated, object{"content": c.input.Content}
}
