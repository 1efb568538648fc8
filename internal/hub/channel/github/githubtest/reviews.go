package githubtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// A File is the change to one file. Its Patch begins with "@@", and is empty for a binary one.
type File struct{ Path, OldPath, Patch string }

// SetDiff says what a pull request changes while a commit is its head.
func (s *Server) SetDiff(commit string, files ...File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.diffs[commit] = files
}

// A Review is one that was submitted or is pending. Its State is in capitals, and its Commit is known if it came through the API.
type Review struct {
	Number                      int
	Author, State, Body, Commit string
}

// Reviews returns the reviews, oldest first, without those that only wrap a comment.
func (s *Server) Reviews() (all []Review) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.reviews {
		commit, _ := o["commit_id"].(string)
		review := Review{o["number"].(int), o["user"].(object)["login"].(string), o["state"].(string), o["body"].(string), commit}
		if review.Body != "" || review.State != "COMMENTED" {
			all = append(all, review)
		}
	}
	return all
}

// BeginReview gives someone a pending review, which only they can see, until discard is called.
func (s *Server) BeginReview(by string, number int) (discard func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := s.newID()
	s.reviews = append(s.reviews, object{"id": id, "user": account(by), "state": "PENDING", "body": "", "number": number})
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.reviews = slices.DeleteFunc(s.reviews, func(o object) bool { return o["id"] == id })
	}
}

func (s *Server) hasPending(login string, number int) bool {
	return slices.ContainsFunc(s.reviews, func(o object) bool {
		return o["state"] == "PENDING" && o["number"] == number && o["user"].(object)["login"] == login
	})
}

type router = func(pattern, permission string, handle func(call) (int, any))

func (s *Server) reviewRoutes(route router) {
	route("GET ~/pulls/{number}/files", "pull_requests",
		s.withTopic(func(c call, t *Topic) (int, any) { return http.StatusOK, s.page(c, s.files(t.Head)) }))
	route("POST ~/pulls/{number}/reviews", "pull_requests", s.withTopic(s.createReview))
}

func (s *Server) files(commit string) []object {
	all := []object{}
	for _, f := range s.diffs[commit] {
		o := object{"filename": f.Path, "status": "modified"}
		if f.OldPath != "" {
			o["status"], o["previous_filename"] = "renamed", f.OldPath
		}
		if f.Patch != "" {
			o["patch"] = f.Patch
		}
		all = append(all, o)
	}
	return all
}

type reviewInput struct {
	CommitID string `json:"commit_id"`
	Event    string
	Comments []lineInput
}

type lineInput struct {
	Path, Body, Side string
	Line             int
	StartLine        int    `json:"start_line"`
	StartSide        string `json:"start_side"`
}

func unprocessable(reason string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Unprocessable Entity", "errors": []string{reason}}
}

func (s *Server) createReview(c call, t *Topic) (int, any) {
	in, commit := c.input, cmp.Or(c.input.CommitID, t.Head)
	state := map[string]string{"COMMENT": "commented", "APPROVE": "approved", "REQUEST_CHANGES": "changes_requested"}[in.Event]
	switch {
	case t.Branch == "":
		return notFound(c)
	case s.hasPending(c.login, t.Number):
		return unprocessable("User can only have one pending review per pull request")
	case state == "":
		return unprocessable("Variable $event of type PullRequestReviewEvent was provided invalid value")
	case in.Body == "" && state != "approved" || utf8.RuneCountInString(in.Body) > maxBody:
		return unprocessable("Body is empty or too long (maximum is 65536 characters)")
	case !slices.ContainsFunc(s.pushes, func(p push) bool { return p.fork == t.Fork && p.branch == t.Branch && p.commit == commit }):
		return unprocessable("The commitOID is not part of the pull request")
	}
	for _, comment := range in.Comments {
		if fault := comment.fault(s.diffs[commit]); fault != "" {
			return unprocessable("Pull request review thread " + fault)
		}
	}
	s.review(c.login, t, state, in.Body)
	review := s.reviews[len(s.reviews)-1]
	review["commit_id"] = commit
	for _, l := range in.Comments {
		s.addComment(Comment{Number: t.Number, Author: c.login, Body: l.Body, Path: l.Path, Line: l.Line, StartLine: l.StartLine, Side: l.Side})
	}
	return http.StatusOK, review
}

func (l lineInput) fault(files []File) string {
	i := slices.IndexFunc(files, func(f File) bool { return f.Path == l.Path })
	if i < 0 {
		return "path is invalid"
	}
	hunk, row := files[i].find(l.Side, l.Line)
	startHunk, startRow := files[i].find(l.StartSide, l.StartLine)
	switch {
	case l.Body == "" || utf8.RuneCountInString(l.Body) > maxBody:
		return "body is empty or too long"
	case hunk == 0:
		return "line must be part of the diff"
	case l.StartLine != 0 && startHunk != hunk:
		return "start line must be part of the same hunk as the line."
	case l.StartLine != 0 && startRow >= row:
		return "start line must precede the end line."
	}
	return ""
}

// find returns the hunk, from 1, and the row of the patch that has a line.
func (f File) find(side string, line int) (hunk, row int) {
	own, other, next := "+", "-", 0
	if side == "LEFT" {
		own, other = other, own
	}
	for row, text := range strings.Split(f.Patch, "\n") {
		if strings.HasPrefix(text, "@@") {
			_, numbers, _ := strings.Cut(text, own)
			_, _ = fmt.Sscanf(numbers, "%d", &next)
			hunk++
		} else if text != "" && !strings.HasPrefix(text, other) && !strings.HasPrefix(text, `\`) {
			if next++; next-1 == line {
				return hunk, row
			}
		}
	}
	return 0, 0
}
