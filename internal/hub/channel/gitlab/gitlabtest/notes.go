package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// A Note is a comment.
type Note struct {
	ID int64
	// On is a topic's name, or "@" and a commit.
	On string
	// Discussion is that of an earlier note, or empty to begin one.
	Discussion   string
	Author, Body string
	// Path is set for a note on code. One on a line that was removed has only an OldLine.
	Path             string
	Line, OldLine    int
	Internal, System bool
	Reactions        []string

	head string
	at   time.Time
}

// Comment adds a note, and returns it with its ID and its Discussion.
func (s *Server) Comment(n Note) Note {
	defer s.lock()()
	return *s.comment(n)
}

// Notes returns the notes, oldest first.
func (s *Server) Notes() []Note {
	defer s.lock()()
	return each(s.notes, func(n *Note) Note { return *n })
}

func (s *Server) comment(n Note) *Note {
	n.ID, n.at = s.newID(), s.tick()
	n.Discussion = cmp.Or(n.Discussion, fmt.Sprintf("%040x", n.ID))
	s.notes = append(s.notes, &n)
	event := object{"event_type": "note"}
	attributes := object{
		"id": n.ID, "note": n.Body, "system": n.System, "internal": n.Internal, "discussion_id": n.Discussion, "action": "create",
	}
	if sha, onCommit := strings.CutPrefix(n.On, "@"); onCommit {
		attributes["commit_id"] = sha
	} else {
		t := s.mustFind(n.On)
		kind, _ := t.kind()
		n.head, event[kind], attributes["url"] = cmp.Or(n.head, t.Head), s.hooked(t), fmt.Sprintf("%s#note_%d", s.urlOf(t), n.ID)
	}
	attributes["position"], event["object_attributes"] = n.position(), attributes
	if !n.System {
		s.queue("note", n.Author, event)
	}
	return &n
}

func (n *Note) position() object {
	if n.Path == "" {
		return nil
	}
	return object{"head_sha": n.head, "new_path": n.Path, "old_path": n.Path, "new_line": orNull(n.Line), "old_line": orNull(n.OldLine)}
}

func (n *Note) object() object {
	return object{
		"id": n.ID, "body": n.Body, "author": account(n.Author), "created_at": n.at.Format(apiTime),
		"system": n.System, "internal": n.Internal, "position": n.position(), "resolved": false,
	}
}

func (c call) subject() string {
	if c.topic == nil {
		return "@" + c.PathValue("sha")
	}
	return c.topic.Name()
}

func (s *Server) discussion(on, id string) []*Note {
	return slices.DeleteFunc(slices.Clone(s.notes), func(n *Note) bool { return n.On != on || n.Discussion != id })
}

func (s *Server) listDiscussions(c call) (int, any) {
	var all []object
	for _, n := range s.notes {
		if notes := s.discussion(c.subject(), n.Discussion); len(notes) > 0 && notes[0] == n {
			all = append(all, object{"id": n.Discussion, "notes": each(notes, (*Note).object)})
		}
	}
	return s.page(c, all)
}

func (s *Server) postNote(c call) (int, any) {
	n := Note{On: c.subject(), Discussion: c.PathValue("discussion"), Author: s.Login}
	earlier, begins := s.discussion(n.On, n.Discussion), strings.HasSuffix(c.URL.Path, "/discussions")
	switch at := c.input.Position; {
	case n.Discussion != "" && len(earlier) == 0:
		return notFound("Discussion")
	case strings.TrimSpace(c.input.Body) == "" || utf8.RuneCountInString(c.input.Body) > 1_000_000:
		return refuse(http.StatusBadRequest, `400 Bad request - Note {:note=>["can't be blank, or is too long"]}`)
	case at != nil && (!begins || c.topic == nil || !c.topic.has(*at)):
		return refuse(http.StatusBadRequest, `400 Bad request - Note {:line_code=>["can't be blank", "must be a valid line code"]}`)
	case at != nil:
		n.Path, n.Line, n.OldLine, n.head = at.NewPath, at.NewLine, at.OldLine, at.Head
	case len(earlier) > 0:
		first := earlier[0]
		n.Path, n.Line, n.OldLine, n.head, n.Internal = first.Path, first.Line, first.OldLine, first.head, first.Internal
	}
	n.Body = s.obey(c.input.Body)
	posted := s.comment(n)
	if begins {
		return http.StatusCreated, object{"id": posted.Discussion, "notes": []object{posted.object()}}
	}
	return http.StatusCreated, posted.object()
}

func (s *Server) award(c call) (int, any) {
	reactions := &c.topic.Reactions
	if c.PathValue("note") != "" {
		i := slices.IndexFunc(s.notes, func(n *Note) bool { return n.ID == c.id("note") && n.On == c.subject() })
		if i < 0 {
			return notFound("Note")
		}
		reactions = &s.notes[i].Reactions
	}
	if c.input.Name == "" || slices.Contains(*reactions, c.input.Name) {
		return notFound("Award Emoji Name has already been taken")
	}
	*reactions = append(*reactions, c.input.Name)
	return http.StatusCreated, object{"name": c.input.Name}
}

var quickAction = regexp.MustCompile(`(?im)^/[a-z_]+(?: [^\n]*)?[\s\v]*?$`)

// obey takes the quick actions out of a text. Like GitLab, it first drops every carriage return.
// It is stricter in that it finds them in code too.
func (s *Server) obey(text string) string {
	return quickAction.ReplaceAllStringFunc(strings.ReplaceAll(text, "\r", ""), func(command string) string {
		s.commands = append(s.commands, strings.TrimSpace(command))
		return ""
	})
}

// Commands returns the quick actions, such as "/merge", that texts from the API have set off.
func (s *Server) Commands() []string {
	defer s.lock()()
	return slices.Clone(s.commands)
}
