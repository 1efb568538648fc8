// Package check judges what a soak run left behind.
//
// [Run] reads Earshot's HTTP API and compares it with the [Evidence] that was
// gathered outside. It imports the standard library alone, so that no mistake in
// the product can be repeated here and cancel out.
package check

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

// A Rule is one promise of the product.
type Rule string

// The promises.
const (
	StoredOnce   Rule = "an acknowledged event is stored once"
	DecidedOnce  Rule = "a waking Trigger is decided once"
	RunOnce      Rule = "a job or an edit runs at most once"
	PostedOnce   Rule = "a reply is posted once"
	CitesResolve Rule = "a cited ID resolves"
	NoKeys       Rule = "no planted key shows anywhere"
	NoDamage     Rule = "work fails only for a cause that the run gave it"
	NothingStuck Rule = "nothing is left stuck"
)

// A Finding is one breach of a Rule.
type Finding struct {
	Rule   Rule
	Detail string
}

// Evidence is what the world around Earshot saw.
type Evidence struct {
	URL, Token string
	// Events and Jobs have the ID in each acknowledgement, by what was sent. A
	// name that is a tag, such as t00017, also occurs in the text or command.
	Events, Jobs map[string][]string
	// Posts are the bodies of Earshot's comments on GitHub.
	Posts []string
	// Callbacks has the webhook-id of each accepted callback, by job.
	Callbacks map[string][]string
	// Runs is the file to which each job started by the API adds its tag.
	Runs string
	Keys *Keys
}

// A Verdict is the findings, and counts of what was looked at.
type Verdict struct {
	Findings []Finding
	Counts   map[string]int
}

// Breaks reports whether any finding is about the rule.
func (v Verdict) Breaks(rule Rule) bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Rule == rule })
}

type audit struct {
	Evidence
	Verdict
	triggers []trigger
	jobs     []job
	workers  []worker
}

// Run checks every Rule. [NothingStuck] is all that waiting can mend.
func Run(e Evidence) Verdict {
	a := &audit{Evidence: e, Verdict: Verdict{Counts: map[string]int{}}}
	if a.idle() {
		for _, thread := range list[struct{ ID string }](a, "/threads") {
			a.triggers = append(a.triggers, list[trigger](a, "/threads/"+thread.ID+"/triggers")...)
		}
		a.jobs, a.workers = list[job](a, "/jobs"), list[worker](a, "/workers")
		a.checkEvents()
		a.checkDecisions()
		a.checkPosts()
		a.checkCites()
		a.checkJobs()
		a.checkWorkers()
	}
	a.Findings = append(a.Findings, e.Keys.findings()...)
	return a.Verdict
}

func (a *audit) idle() bool {
	var status struct {
		Waiting int
		Problem string
		Workers []worker
		Jobs    []job
	}
	a.get("/status", &status)
	if status.Waiting > 0 {
		a.fail(NothingStuck, "the Router has %d Triggers to decide: %s", status.Waiting, status.Problem)
	}
	for _, w := range status.Workers {
		if w.State != "blocked" {
			a.fail(NothingStuck, "%s is %s: %s", w.ID, w.State, w.Problem)
		}
	}
	for _, j := range status.Jobs {
		a.fail(NothingStuck, "%s is %s", j.ID, j.Status)
	}
	return len(a.Findings) == 0
}

func (a *audit) fail(rule Rule, format string, args ...any) {
	a.Findings = append(a.Findings, Finding{rule, fmt.Sprintf(format, args...)})
}

var client = &http.Client{Timeout: time.Minute}

// fetch returns the body of a 200, and looks for keys in every answer.
func (a *audit) fetch(path string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, a.URL+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+a.Token)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	a.Keys.Search("GET "+path, body)
	if err != nil || response.StatusCode == http.StatusOK {
		return body, err
	}
	return body, fmt.Errorf("%s: %.300s", response.Status, body)
}

// get reads a path that must answer, and decodes it unless into is nil.
func (a *audit) get(path string, into any) []byte {
	body, err := a.fetch(path)
	if err != nil {
		a.fail(NoDamage, "GET %s: %v", path, err)
	} else if err := json.Unmarshal(body, into); into != nil && err != nil {
		a.fail(NoDamage, "GET %s: %v", path, err)
	}
	return body
}

func list[T any](a *audit, path string) (all []T) {
	for cursor, more := "", true; more; {
		var page struct {
			Items []T
			Next  string `json:"next_cursor"`
			More  bool   `json:"has_more"`
		}
		a.get(path+"?limit=500&cursor="+cursor, &page)
		all, cursor, more = append(all, page.Items...), page.Next, page.More
	}
	return all
}

func distinct(values []string) []string { return slices.Compact(slices.Sorted(slices.Values(values))) }

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}
