package gitlab

import (
	"encoding/json"
	"errors"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
)

func FuzzAPayloadIsStoredOrRefusedAsMalformed(f *testing.F) {
	for kind := range handlers {
		body, _ := json.Marshal(object{
			"object_kind": kind, "user": object{"username": "sam"}, "project": object{"path_with_namespace": "acme/app", "default_branch": "main"},
			"object_attributes": request(object{"id": 9, "action": "open", "note": "@earshot why?", "ref": "main", "sha": first, "status": "failed"}),
			"merge_request":     request(nil), "builds": []object{{"id": 1, "name": "test", "status": "failed"}},
			"ref": "refs/heads/main", "sha": first, "after": second, "build_id": 1, "build_status": "failed", "status": "failed",
		})
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// With no token, nothing is fetched.
		s := &scene{t: t, hub: channeltest.New("sam"), section: Config{WebhookSecret: "made up", APIURL: "http://127.0.0.1:1"}}
		if _, err := s.start().receive(body); err != nil && !errors.Is(err, channel.ErrMalformed) {
			t.Fatal(err)
		}
		for _, e := range s.hub.Events() {
			if e.Key == "" || e.Thread.Key == "" {
				t.Errorf("it cannot be told from a repeat, or placed: %s", e.Summary)
			}
		}
	})
}
