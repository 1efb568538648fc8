package githubtest

import (
	"net/http"
	"slices"
)

// DraftRelease makes a release that is not published yet.
func (s *Server) DraftRelease(by, tag string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draftRelease(by, tag)
}

func (s *Server) draftRelease(by, tag string) object {
	release := object{
		"id": s.newID(), "tag_name": tag, "name": "Widgets " + tag, "author": account(by), "html_url": site + "/releases/tag/" + tag,
		"draft": true, "created_at": s.tick(), "published_at": nil,
	}
	s.releases = append(s.releases, release)
	s.queue("release", "created", by, object{"release": release})
	return release
}

// Release publishes a tag's draft, or else a new release.
func (s *Server) Release(by, tag string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var release object
	if i := slices.IndexFunc(s.releases, func(o object) bool { return o["tag_name"] == tag }); i >= 0 {
		release = s.releases[i]
	} else {
		release = s.draftRelease(by, tag)
	}
	release["draft"], release["published_at"] = false, s.tick()
	s.queue("release", "published", by, object{"release": release})
	s.queue("release", "released", by, object{"release": release})
}

// listReleases goes by when they were made, newest first, and not by when they were published.
func (s *Server) listReleases(c call) (int, any) {
	all := slices.Clone(s.releases)
	slices.Reverse(all)
	return http.StatusOK, s.page(c, all)
}
