package channel

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"earshot/internal/hub/attach"
)

func TestFetch(t *testing.T) {
	const page = "<!DOCTYPE html><p>Hello"
	storage := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "got:"+r.Header.Get("Authorization")+r.Referer())
	}))
	defer storage.Close()
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler(storage.URL, http.StatusFound))
	mux.HandleFunc("/page", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) })
	mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
		for block, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(block)
		}
	})
	service := httptest.NewServer(mux)
	defer service.Close()

	if data, err := Fetch(t.Context(), service.URL+"/moved?signed=1", "made-up", 0); string(data) != "got:" {
		t.Errorf("another host answered %q, %v", data, err)
	}
	if data, err := Fetch(t.Context(), service.URL+"/page", "", int64(len(page))); string(data) != page {
		t.Errorf("an uploaded page is refused: %v", err)
	}
	for path, want := range map[string]string{"/page": ErrSignIn.Error(), "/endless": attach.TooLarge, "/none?signed=1": "404"} {
		_, err := Fetch(t.Context(), service.URL+path, "", 0)
		if !errors.As(err, new(Permanent)) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "signed") {
			t.Errorf("%s: %v", path, err)
		}
	}
}
