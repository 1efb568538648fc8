package gitlabtest

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"reflect"

	"earshot/internal/hub/channel"
)

// A Delivery is one webhook.
type Delivery struct {
	// Kind is its object_kind.
	Kind string
	// Header stays the same if it is sent again.
	Header http.Header
	Body   []byte
}

const hookTime = "2006-01-02 15:04:05 UTC"

func (s *Server) queue(kind, by string, fields object) {
	project := s.project("")
	fields = with(fields, object{"object_kind": kind, "project": project, "repository": object{"homepage": project["web_url"]}})
	if by != "" {
		fields["user"] = account(by)
	}
	body, _ := json.Marshal(fields)
	header := http.Header{"Content-Type": {"application/json"}, "X-Gitlab-Token": {s.Secret}, "Idempotency-Key": {rand.Text()}}
	s.deliveries = append(s.deliveries, Delivery{kind, header, body})
}

func label(title string) object { return object{"id": userID(title), "title": title} }

// hooked is a topic as webhooks have it, which name people by number.
func (s *Server) hooked(t *Topic) object {
	o := with(s.shared(t), object{
		"author_id": userID(t.Author), "url": s.urlOf(t), "assignee_ids": each(t.Assignees, userID), "labels": each(t.Labels, label),
		"created_at": t.created.Format(hookTime), "updated_at": t.updated.Format(hookTime),
	})
	if t.Branch == "" {
		return o
	}
	return with(o, object{
		"source": s.project(t.Fork), "target": s.project(""), "last_commit": object{"id": t.Head},
		"reviewer_ids": each(t.Reviewers, userID),
	})
}

func (s *Server) queueTopic(by string, before Topic, t *Topic, more object) {
	changeable := func(t Topic) object {
		return object{
			"labels": each(t.Labels, label), "assignees": each(t.Assignees, account), "reviewers": each(t.Reviewers, account),
			"title": t.Title, "description": t.Body, "target_branch": t.Base, "draft": t.Draft(),
		}
	}
	was, is, changes := changeable(before), changeable(*t), object{}
	for name := range is {
		if !reflect.DeepEqual(was[name], is[name]) {
			changes[name] = object{"previous": was[name], "current": is[name]}
		}
	}
	kind, _ := t.kind()
	event := object{"event_type": kind, "object_attributes": with(s.hooked(t), more), "changes": changes, "labels": is["labels"]}
	// A list of people is left out when it is empty.
	for name, people := range map[string][]string{"assignees": t.Assignees, "reviewers": t.Reviewers} {
		if len(people) > 0 {
			event[name] = is[name]
		}
	}
	s.queue(kind, by, event)
}

// Release publishes a release. Its webhook names no sender.
func (s *Server) Release(tag, name string) {
	defer s.lock()()
	s.queue("release", "", object{"action": "create", "tag": tag, "name": name, "url": s.URL + "/" + s.Project + "/-/releases/" + tag})
}

// Deliveries takes the queued webhooks, for a test to send, reorder or lose.
func (s *Server) Deliveries() (queued []Delivery) {
	defer s.lock()()
	queued, s.deliveries = s.deliveries, nil
	return queued
}

// Deliver hands the queued webhooks to a hook, which must accept them.
func (s *Server) Deliver(hook channel.Hook) {
	s.tb.Helper()
	for _, d := range s.Deliveries() {
		if _, err := hook.Receive(s.tb.Context(), d.Header, d.Body); err != nil {
			s.tb.Fatalf("deliver a %s event: %v", d.Kind, err)
		}
	}
}

// DeliverTo posts the queued webhooks to a URL, which must accept them.
func (s *Server) DeliverTo(url string) {
	s.tb.Helper()
	for _, d := range s.Deliveries() {
		if status, answer, err := d.post(url); status/100 != 2 {
			s.tb.Fatalf("deliver a %s event: %d %s %v", d.Kind, status, answer, err)
		}
	}
}

func (d Delivery) post(url string) (status int, answer []byte, err error) {
	request, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.Body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = d.Header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	return response.StatusCode, answer, err
}
