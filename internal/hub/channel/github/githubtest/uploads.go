package githubtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
)

const fullType = "application/vnd.github.full+json"

type upload struct {
	data      []byte
	signature string
}

// Upload keeps a file as a private repository does, and returns the address that
// goes in a comment. A picture has no name. The App can read only pictures, by the
// signed address in a rendered body.
func (s *Server) Upload(name string, data []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := fmt.Sprintf("/user-attachments/assets/%08d-0000-4000-8000-000000000000", s.newID())
	if name != "" {
		at = fmt.Sprintf("/user-attachments/files/%d/%s", s.newID(), url.PathEscape(name))
	}
	s.uploads[at] = upload{data, rand.Text()}
	return s.site() + at
}

func (s *Server) site() string { return strings.TrimSuffix(s.URL, "/api/v3") }

func (s *Server) serveUpload(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, "upload "+r.URL.Path)
	found, ok := s.uploads[r.URL.EscapedPath()]
	if !ok || r.Header.Get("Authorization") != "Bearer "+s.Token && r.URL.Query().Get("jwt") != found.signature {
		http.NotFound(w, r)
		return
	}
	http.Redirect(w, r, s.storage+r.URL.EscapedPath()+"?signature="+found.signature, http.StatusFound)
}

// serveStored refuses a token, as the real storage does.
func (s *Server) serveStored(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.uploads[r.URL.EscapedPath()]
	if !ok || r.Header.Get("Authorization") != "" || r.URL.Query().Get("signature") != found.signature {
		http.Error(w, "InvalidArgument", http.StatusBadRequest)
		return
	}
	_, _ = w.Write(found.data)
}

// rendered adds the HTML of an object's body, as far as its pictures go.
func (s *Server) rendered(o object) object {
	body, _ := o["body"].(string)
	var page strings.Builder
	for at, found := range s.uploads {
		if strings.Contains(body, at) && path.Dir(at) == "/user-attachments/assets" {
			fmt.Fprintf(&page, `<p><img src="%s%s?v=1&amp;jwt=%s" alt="Image"></p>`, s.site(), at, found.signature)
		}
	}
	return with(o, object{"body_html": page.String()})
}

func (s *Server) getComment(onCode bool) func(call) (int, any) {
	return func(c call) (int, any) {
		if comment := s.findComment(c, onCode); comment != nil && c.PathValue("comments") == "comments" {
			return http.StatusOK, comment.object()
		}
		return notFound(c)
	}
}

func (s *Server) getReview(c call) (int, any) {
	for _, review := range s.reviews {
		if review["id"] == c.number("id") {
			return http.StatusOK, review
		}
	}
	return notFound(c)
}
