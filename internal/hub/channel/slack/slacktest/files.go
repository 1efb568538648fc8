package slacktest

import (
	"crypto/rand"
	"mime"
	"net/http"
	"net/url"
)

// A File is what a message says of an upload.
type File struct {
	ID          string `json:"id"`
	Name        string `json:"name,omitempty"`
	Size        int    `json:"size,omitempty"`
	URL         string `json:"url_private,omitempty"`
	DownloadURL string `json:"url_private_download,omitempty"`
}

type upload struct {
	File
	data []byte
}

// Upload keeps a file, for a [Message] to carry.
func (s *Server) Upload(name string, data []byte) File {
	id := "F" + rand.Text()[:10]
	folder := s.web.URL + "/files-pri/T1-" + id + "/"
	f := File{id, name, len(data), folder + url.PathEscape(name), folder + "download/" + url.PathEscape(name)}
	s.change(func() { s.uploads["T1-"+id] = upload{f, data} })
	return f
}

// DenyFiles takes the scope files:read from the app.
func (s *Server) DenyFiles() { s.change(func() { s.filesDenied = true }) }

// HoldFiles leaves downloads unanswered until release is called.
func (s *Server) HoldFiles() (release func()) {
	held := make(chan struct{})
	s.change(func() { s.filesHeld = held })
	return func() { close(held) }
}

// Downloads counts the requests for files so far.
func (s *Server) Downloads() (n int) {
	s.change(func() { n = s.downloads })
	return n
}

// serveFile sends whoever may not read a file to a sign-in page, whose status is 200.
func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	var found upload
	var denied bool
	var held chan struct{}
	s.change(func() {
		found, denied, held = s.uploads[r.PathValue("file")], s.filesDenied, s.filesHeld
		s.downloads++
	})
	if held != nil {
		select {
		case <-held:
		case <-r.Context().Done():
			return
		}
	}
	switch {
	case denied || r.Header.Get("Authorization") != "Bearer "+BotToken:
		http.Redirect(w, r, "/signin?redir="+url.QueryEscape(r.URL.Path), http.StatusFound)
	case found.ID == "":
		http.NotFound(w, r)
	default:
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": found.Name}))
		_, _ = w.Write(found.data)
	}
}

func serveSignIn(w http.ResponseWriter, _ *http.Request) {
	_, _ = w.Write([]byte("<!DOCTYPE html><html><title>Slack</title>Sign in to your workspace</html>"))
}

func (s *Server) describeFile(id string) answer {
	switch found := s.uploads["T1-"+id]; {
	case s.filesDenied:
		return answer{"error": "missing_scope", "needed": "files:read"}
	case found.ID == "":
		return refuse("file_not_found")
	default:
		return answer{"file": found.File}
	}
}
