package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// A load is steady traffic from clients that, as real ones do, retry on another
// hub with the same key until one acknowledges.
type load struct {
	t       *testing.T
	token   string
	hubs    []string
	clients sync.WaitGroup

	mu sync.Mutex
	// messages and tasks have each acknowledged Trigger's Thread by its ID.
	messages, tasks map[string]string
	// jobs has each job's ID by the line that it writes.
	jobs map[string]string
	// callbacks has the webhook IDs that came for each job.
	callbacks map[string]map[string]bool
}

const loadPace = 200 * time.Millisecond

func startLoad(t *testing.T, token string, hubs, workspaces []string) (l *load, stop func()) {
	l = &load{t: t, token: token, hubs: hubs, messages: map[string]string{}, tasks: map[string]string{}, jobs: map[string]string{}, callbacks: map[string]map[string]bool{}}
	receiver := httptest.NewServer(http.HandlerFunc(l.receive))
	t.Cleanup(receiver.Close)
	ctx, cancel := context.WithCancel(t.Context())
	l.clients.Go(func() {
		for n := 0; sleep.For(ctx, loadPace); n++ {
			key := fmt.Sprint("load-", n)
			switch {
			case n%10 == 0:
				l.clients.Go(func() { l.send(l.tasks, key, "please work") })
			case n%2 == 0:
				l.clients.Go(func() { l.send(l.messages, key, "hello") })
			case n%3 == 0:
				job := map[string]string{"command": "sleep 0.3; echo " + key + " >> runs", "workspace": workspaces[n/6%len(workspaces)], "callback_url": receiver.URL}
				l.clients.Go(func() { l.note(l.jobs, key, l.post("/jobs", key, job)["job_id"]) })
			}
		}
	})
	t.Cleanup(l.clients.Wait)
	return l, func() {
		cancel()
		l.clients.Wait()
	}
}

func (l *load) send(into map[string]string, key, text string) {
	receipt := l.post("/triggers", key, map[string]string{"thread": key, "text": text})
	l.note(into, receipt["id"], receipt["thread_id"])
}

func (l *load) note(into map[string]string, key, value string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	into[key] = value
}

func (l *load) post(path, key string, body any) (receipt map[string]string) {
	data, _ := json.Marshal(body)
	client := http.Client{Timeout: 2 * time.Second}
	for again := true; again; again = sleep.For(l.t.Context(), 200*time.Millisecond) {
		req, _ := http.NewRequest(http.MethodPost, l.hubs[rand.N(len(l.hubs))]+path, bytes.NewReader(data))
		req.Header = http.Header{"Authorization": {"Bearer " + l.token}, "Idempotency-Key": {key}, "Content-Type": {"application/json"}}
		resp, err := client.Do(req)
		if err != nil {
			continue
		}
		err = json.NewDecoder(resp.Body).Decode(&receipt)
		resp.Body.Close()
		if resp.StatusCode == http.StatusAccepted && err == nil {
			return receipt
		}
		if resp.StatusCode != http.StatusAccepted && resp.StatusCode != http.StatusServiceUnavailable {
			l.t.Errorf("POST %s: %s: %v", path, resp.Status, receipt)
		}
	}
	return nil
}

func (l *load) receive(_ http.ResponseWriter, r *http.Request) {
	var job record.Job
	if json.NewDecoder(r.Body).Decode(&job) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.callbacks[job.ID] == nil {
		l.callbacks[job.ID] = map[string]bool{}
	}
	l.callbacks[job.ID][r.Header.Get("Webhook-Id")] = true
}

func (l *load) callbacksFor(job string) (count int) {
	rig.Eventually(l.t, "the callback of "+job, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		count = len(l.callbacks[job])
		return count > 0
	})
	return count
}
