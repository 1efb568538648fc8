package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"earshot/internal/datadir"
	"earshot/internal/hub/api"
)

func TestFollowResumesAfterTheLastWholeEvent(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Last-Event-ID") {
		case "7":
			fmt.Fprint(w, ": listening\n\nid: 8\nevent: job\ndata: {\"job_id\":\"first\"}\n\nid: 9\nevent: job\ndata: {\"job_\n")
		case "8":
			fmt.Fprint(w, "id: 9\nevent: job\ndata: {\"job_id\":\"second\"}\n\n")
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	var got []string
	err := (&Client{URL: server.URL}).Follow(t.Context(), 7, func(e Event) { got = append(got, e.Job.ID) }, func(bool) {})
	p, ok := errors.AsType[*api.Problem](err)
	if !ok || p.Status != http.StatusUnauthorized || !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("got %q, and then %v", got, err)
	}
}

func TestDeliverRetriesUnderOneKey(t *testing.T) {
	keys := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if keys <- r.Header.Get("Idempotency-Key"); len(keys) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, `{"id":"stored"}`)
	}))
	defer server.Close()
	receipt, err := (&Client{URL: server.URL}).Deliver(t.Context(), api.NewMessage{})
	if first := <-keys; err != nil || receipt.ID != "stored" || first == "" || first != <-keys {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestFindKeepsTheLocalTokenAtHome(t *testing.T) {
	dir := datadir.Dir(t.TempDir())
	if err := errors.Join(dir.Write(datadir.URL, "http://127.0.0.1:1"), dir.Write(datadir.Token, "local")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("EARSHOT_TOKEN", "")
	for address, want := range map[string]string{"": "", "https://hub.example.com": "set EARSHOT_TOKEN", "localhost:7411": "must be a URL"} {
		t.Setenv("EARSHOT_URL", address)
		c, err := Find(dir)
		if want == "" && (err != nil || c.Token != "local") || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: %v", address, err)
		}
	}
}
