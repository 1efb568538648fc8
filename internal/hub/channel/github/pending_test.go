package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github/githubtest"
)

// loseAnswers has GitHub take each comment on a pull request, and fail to say so.
func (s *scene) loseAnswers() {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method != http.MethodPost || !strings.Contains(r.URL.Path, "/issues/") {
			api.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
}

func TestAReplyGetsPastAPendingReview(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		asked := s.Comment(Comment{Author: "sam", Number: n, Path: "add.go", Body: "why?"})
		message := channel.Message{ID: "out_1", To: s.wakes(1)[0].ReplyTo, Text: "It overflows."}
		s.BeginReview(githubtest.Owner, n)
		reply := s.send(message)
		wantText(t, reply.Body, "It overflows.", fmt.Sprintf("#comment-%d)", asked))
		if reviews := s.Reviews(); reply.Path != "" || len(reviews) != 1 || reviews[0].State != "PENDING" {
			t.Errorf("posted %+v, and the reviews are %+v", reply, reviews)
		}
		s.wakes(0)
	})
}

func TestAReplyIsSentOnceWhenThePendingReviewEndsBetweenTries(t *testing.T) {
	s := newScene(t)
	n := s.samsPull()
	asked := s.Comment(Comment{Author: "sam", Number: n, Path: "add.go", Body: "why?"})
	message := channel.Message{ID: "out_1", To: fmt.Sprintf("%s#1/review/%d", repo, asked), Text: strings.Repeat("a long line\n", 8000)}
	discard := s.BeginReview(githubtest.Owner, n)
	s.loseAnswers()
	if _, err := s.channel.Send(t.Context(), message); err == nil {
		t.Fatal("it was sent")
	}
	s.Intercept(nil)
	discard()
	message.Retry = true
	s.send(message)
	s.BeginReview(githubtest.Owner, n)
	s.send(message)
	if lines := strings.Count(fmt.Sprint(s.Comments()), "a long line"); lines != 8000 {
		t.Errorf("%d lines were posted", lines)
	}
}

func TestAReviewGetsPastAPendingOneOnce(t *testing.T) {
	s := newScene(t)
	s.SetDiff(first, githubtest.File{Path: "add.go", Patch: "@@ -1 +1 @@\n-a\n+a - b"})
	review := channel.Review{ID: "one", Pull: s.lookUp(s.samsPull()), Commit: first, Text: "Mend the sign.", Comments: onLine(1)}
	review.Comments = append(review.Comments, slices.Repeat(review.Comments, 9)...)
	for i := range review.Comments[1:] {
		review.Comments[i+1].Text = strings.Repeat("word ", 1900)
	}
	discard := s.BeginReview(githubtest.Owner, 1)
	s.loseAnswers()
	if _, err := s.channel.Review(t.Context(), review); err == nil || len(s.Reviews()) != 1 {
		t.Fatalf("got %v, and the reviews are %+v", err, s.Reviews())
	}
	s.Intercept(nil)
	discard()
	for range 2 {
		where, err := s.channel.Review(t.Context(), review)
		if err != nil || !where.AsComment || !strings.HasSuffix(where.URL, fmt.Sprint(s.Comments()[0].ID)) ||
			len(s.Comments()) != 2 || len(s.Reviews()) != 0 {
			t.Fatalf("got %+v, %v, with %d comments and the reviews %+v", where, err, len(s.Comments()), s.Reviews())
		}
	}
	wantText(t, s.Comments()[0].Body, first, "Mend the sign.", "On `add.go`, line 1:", "a + b")
	s.wakes(0)
}
