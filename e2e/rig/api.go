package rig

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/record"
)

// waitLimit only bounds a test that would otherwise hang; nothing is timed by it.
const waitLimit = 2 * time.Minute

// Eventually waits until check holds.
func Eventually(tb testing.TB, what string, check func() bool) {
	tb.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := time.Millisecond; !check(); pause = min(pause+pause/8, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("waited in vain for %s", what)
		}
		time.Sleep(pause)
	}
}

// An API is one token's view of one hub.
type API struct {
	TB         testing.TB
	URL, Token string
}

// An Answer is an HTTP response, read whole.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Decode reads the body as JSON.
func (a Answer) Decode(into any) error { return json.Unmarshal(a.Body, into) }

// Field returns one string of a JSON body, or "".
func (a Answer) Field(name string) string {
	var fields map[string]any
	_ = a.Decode(&fields)
	value, _ := fields[name].(string)
	return value
}

var httpClient = &http.Client{Timeout: waitLimit, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Try makes a request. A body of bytes is sent as it is, and any other as JSON.
// Headers come as name, value pairs.
func (a *API) Try(method, path string, body any, headers ...string) (Answer, error) {
	data, raw := body.([]byte)
	if !raw && body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return Answer{}, err
		}
	}
	req, err := http.NewRequest(method, a.URL+path, bytes.NewReader(data))
	if err != nil {
		return Answer{}, err
	}
	req.Header.Set("Authorization", "Bearer "+a.Token)
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := httpClient.Do(req)
	if err != nil {
		return Answer{}, err
	}
	defer resp.Body.Close()
	data, err = io.ReadAll(resp.Body)
	return Answer{resp.StatusCode, resp.Header, data}, err
}

// Expect makes a request that must get this status.
func (a *API) Expect(status int, method, path string, body any, headers ...string) Answer {
	a.TB.Helper()
	answer, err := a.Try(method, path, body, headers...)
	must(a.TB, err)
	if answer.Status != status {
		a.TB.Fatalf("%s %s: status %d, want %d: %.500s", method, path, answer.Status, status, answer.Body)
	}
	return answer
}

// Get reads the JSON at a path.
func Get[T any](a *API, path string) (value T) {
	a.TB.Helper()
	must(a.TB, a.Expect(http.StatusOK, http.MethodGet, path, nil).Decode(&value))
	return value
}

// List reads every page of a list.
func List[T any](a *API, path string) (items []T) {
	a.TB.Helper()
	for page := (record.Page[T]{HasMore: true}); page.HasMore; {
		page = Get[record.Page[T]](a, path+"?limit=500&cursor="+page.NextCursor)
		items = append(items, page.Items...)
	}
	return items
}

// Send posts a message, and returns its ID and its Thread's.
func (a *API) Send(thread, text string) (id, threadID string) {
	a.TB.Helper()
	answer := a.Expect(http.StatusAccepted, http.MethodPost, "/triggers", map[string]string{"thread": thread, "text": text})
	return answer.Field("id"), answer.Field("thread_id")
}

// Triggers returns a Thread's Triggers, or only those of the kinds given.
func (a *API) Triggers(threadID string, kinds ...record.Kind) []record.Trigger {
	a.TB.Helper()
	return slices.DeleteFunc(List[record.Trigger](a, "/threads/"+threadID+"/triggers"), func(t record.Trigger) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, t.Kind)
	})
}

// AwaitTrigger waits for a Trigger of this kind whose text contains a phrase.
func (a *API) AwaitTrigger(threadID string, kind record.Kind, phrase string) (found record.Trigger) {
	a.TB.Helper()
	Eventually(a.TB, "a "+string(kind)+" with "+phrase, func() bool {
		all := a.Triggers(threadID, kind)
		i := slices.IndexFunc(all, func(t record.Trigger) bool { return strings.Contains(t.Text, phrase) })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	return found
}

// AwaitWorker waits until the nth Worker, from 0, is in a state.
func (a *API) AwaitWorker(n int, state record.WorkerState) record.Worker {
	a.TB.Helper()
	var all []record.Worker
	Eventually(a.TB, "a Worker to be "+string(state), func() bool {
		all = List[record.Worker](a, "/workers")
		return len(all) > n && all[n].State == state
	})
	return all[n]
}

// StartJob starts a command under a fresh key. More fields of the request come
// as name, value pairs.
func (a *API) StartJob(command string, fields ...any) string {
	a.TB.Helper()
	body := map[string]any{"command": command}
	for pair := range slices.Chunk(fields, 2) {
		body[pair[0].(string)] = pair[1]
	}
	return a.Expect(http.StatusAccepted, http.MethodPost, "/jobs", body, "Idempotency-Key", rand.Text()).Field("job_id")
}

// AwaitJob waits for a job to end.
func (a *API) AwaitJob(id string) (job record.Job) {
	a.TB.Helper()
	Eventually(a.TB, id+" to end", func() bool {
		job = Get[record.Job](a, "/jobs/"+id)
		return job.Status.Ended()
	})
	return job
}

// Output returns all that a job has printed so far.
func (a *API) Output(id string) string {
	a.TB.Helper()
	var text strings.Builder
	for page := (record.Output{HasMore: true}); page.HasMore; {
		page = Get[record.Output](a, "/jobs/"+id+"/output?cursor="+page.NextCursor)
		text.WriteString(page.Text)
	}
	return text.String()
}

// AwaitOutput waits until a job has printed a phrase.
func (a *API) AwaitOutput(id, phrase string) {
	a.TB.Helper()
	Eventually(a.TB, id+" to print "+phrase, func() bool { return strings.Contains(a.Output(id), phrase) })
}
