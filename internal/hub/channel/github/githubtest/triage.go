package githubtest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

type triageInput struct {
	Labels, Assignees []string
	State             string
	StateReason       string `json:"state_reason"`
}

func (s *Server) triageRoutes(route router) {
	route("GET ~/labels", "issues", func(c call) (int, any) { return http.StatusOK, s.page(c, labels(s.Labels)) })
	route("POST ~/issues", "issues", s.createIssue)
	route("PATCH ~/issues/{number}", "issues", s.withTopic(s.patchIssue))
	route("POST ~/issues/{number}/labels", "issues", s.withTopic(s.addLabels))
	route("DELETE ~/issues/{number}/labels/{name}", "issues", s.withTopic(s.removeLabel))
	route("POST ~/issues/{number}/assignees", "issues", s.withTopic(s.changeAssignees("assigned", http.StatusCreated)))
	route("DELETE ~/issues/{number}/assignees", "issues", s.withTopic(s.changeAssignees("unassigned", http.StatusOK)))
}

func (s *Server) createIssue(c call) (int, any) {
	switch in := c.input; {
	case in.Title == "":
		return invalid(c)
	case utf8.RuneCountInString(in.Title) > 256 || utf8.RuneCountInString(in.Body) > maxBody:
		return failValidation("title or body is too long")
	}
	return http.StatusCreated, s.open(Topic{Author: c.login, Title: c.input.Title, Body: c.input.Body}).issue()
}

func (s *Server) patchIssue(c call, t *Topic) (int, any) {
	action := map[string]string{"open": "reopened", "closed": "closed"}[c.input.State]
	if action == "" || !slices.Contains([]string{"", "completed", "not_planned", "duplicate", "reopened"}, c.input.StateReason) {
		return failValidation("state or state_reason is invalid")
	}
	if c.input.State != t.state() {
		s.setState(t, c.login, action, false)
	}
	return http.StatusOK, t.issue()
}

// addLabels makes a label that the repository lacks, as GitHub does.
func (s *Server) addLabels(c call, t *Topic) (int, any) {
	if len(c.input.Labels) == 0 {
		return invalid(c)
	}
	for _, name := range c.input.Labels {
		i := slices.IndexFunc(s.Labels, func(has string) bool { return strings.EqualFold(has, name) })
		if i < 0 {
			i, s.Labels = len(s.Labels), append(s.Labels, name)
		}
		s.change(t, c.login, "labeled", s.Labels[i])
	}
	return http.StatusOK, labels(t.Labels)
}

func (s *Server) removeLabel(c call, t *Topic) (int, any) {
	if len(without(t.Labels, c.PathValue("name"))) == len(t.Labels) {
		return refuse(http.StatusNotFound, "Label does not exist")
	}
	s.change(t, c.login, "unlabeled", c.PathValue("name"))
	return http.StatusOK, labels(t.Labels)
}

// changeAssignees passes over whoever cannot be assigned in silence, as GitHub does.
func (s *Server) changeAssignees(action string, status int) func(call, *Topic) (int, any) {
	return func(c call, t *Topic) (int, any) {
		for _, login := range c.input.Assignees {
			if action == "unassigned" || login == Owner || len(without(s.Assignable, login)) < len(s.Assignable) {
				s.change(t, c.login, action, login)
			}
		}
		return status, t.issue()
	}
}
