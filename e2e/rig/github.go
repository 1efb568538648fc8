package rig

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
)

// GitHubHeaders returns the headers of a fresh delivery, as name, value pairs.
func GitHubHeaders(secret, event string, body []byte) []string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return []string{
		"Authorization", "", "X-GitHub-Event", event, "X-GitHub-Delivery", rand.Text(),
		"X-Hub-Signature-256", "sha256=" + hex.EncodeToString(mac.Sum(nil)),
	}
}

// GitHub delivers a webhook, and returns the IDs of its Trigger and its Thread.
func (a *API) GitHub(secret, event string, body []byte) (id, threadID string) {
	a.TB.Helper()
	answer := a.Expect(http.StatusOK, http.MethodPost, "/hooks/github", body, GitHubHeaders(secret, event, body)...)
	return answer.Field("id"), answer.Field("thread_id")
}
