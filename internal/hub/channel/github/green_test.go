package github

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"earshot/internal/hub/channel/github/githubtest"
)

func TestGreenNeedsEveryCheck(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.Open(Topic{Author: githubtest.Owner, Title: "Fix", Branch: "earshot/wkr_abc", Head: first})
		s.news()
		green := func() (green bool) {
			s.Run(githubtest.Run{Actor: githubtest.Owner, Branch: "earshot/wkr_abc", Commit: first, Jobs: []githubtest.Job{{Name: "test"}}})
			for _, e := range s.news() {
				green = green || e.Green
			}
			return green
		}
		if green() {
			t.Error("a commit that Earshot did not push is green")
		}
		_ = s.channel.ExpectPush(t.Context(), repo, first)
		for path, unsettled := range map[string]string{
			"/check-runs": `{"check_runs": [{"status": "in_progress", "conclusion": null}]}`, "/status": `{"statuses": [{"state": "failure"}]}`,
		} {
			s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				if strings.HasSuffix(r.URL.Path, path) {
					_, _ = io.WriteString(w, unsettled)
				} else {
					api.ServeHTTP(w, r)
				}
			})
			if green() {
				t.Errorf("green despite %s", unsettled)
			}
		}
		if s.Intercept(nil); !green() {
			t.Error("not green with every check passed")
		}
	})
}
