package broker

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/link"
)

func (r *rig) outside() []string { return must(r.Watch(r.tb.Context(), "")).Outside }

func TestWhichAnswersAreOutsideContent(t *testing.T) {
	for _, c := range []struct {
		preset, path string
		trusted      *bool
		want         bool
	}{
		{"", "/v1/charges", nil, false},
		{"", "/v1/charges", new(false), true},
		{"github", "/repos/acme/app/issues/1", nil, true},
		{"github", "/repos/acme/app/issues/1", new(true), false},
		{"", "/api/v3/repos/acme/app/issues/1", nil, true},
		{"", "/api/v3/ticker", nil, false},
		{"", "/api/v4/projects/7/issues", nil, true},
		{"", "/api/v4/projects/7/issues", new(true), false},
		{"", "/api/v4/projects/7/packages/npm/left-pad", nil, false},
		{"", "/api/graphql?self-hosted", nil, true},
		{"", "/acme/app.git/info/refs?self-hosted", nil, false},
	} {
		r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
			if request.URL.RawQuery == "self-hosted" {
				w.Header().Set("X-Gitlab-Meta", "{}")
			}
		}, credential(func(d *config.Credential) { d.Preset, d.Trusted, d.Allow = c.preset, c.trusted, []string{"GET /**"} }))
		r.want(r.do("GET", api+c.path, ""), " 200 ")
		marked, asked := len(r.outside()) == 1, strings.Contains(r.do("GET", api+c.path, ""), "approval is pending")
		if marked != c.want || asked != c.want {
			t.Errorf("%+v: marked %v, and the next use asks: %v", c, marked, asked)
		}
	}
}

func TestApprovedHostsAreOutsideContent(t *testing.T) {
	const host = "https://docs.example.com/"
	r := newRig(t, nil)
	r.want(r.do("GET", host, "")+fmt.Sprint(r.outside()), "approval is pending", "[]")
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Always))
	before := must(r.Watch(t.Context(), "")).Version
	r.want(r.do("GET", host, ""), " 200 ")
	if after := must(r.Watch(t.Context(), "")); after.Version == before || fmt.Sprint(after.Outside) != "[wkr_one]" {
		t.Errorf("after version %s: %+v", before, after)
	}
	r.want(r.do("GET", api+"/v1/charges", ""), "approval is pending")

	r.grant(Terms{Holder: "job_owners", Credentials: []string{"KEY"}})
	r.want(r.do("GET", host, ""), " 200 ")
	r.restart()
	r.grant(Terms{Holder: "job_owners", Credentials: []string{"KEY"}})
	r.want(r.do("GET", api+"/v1/charges", "")+fmt.Sprint(r.outside()), " 200 ", "[job_owners wkr_one]")

	r.grant(Terms{Holder: "job_marked", Outside: true})
	for _, holder := range []string{"job_owners", "job_marked", worker} {
		check(r.Revoke(t.Context(), holder))
	}
	if stored := string(must(os.ReadFile(r.statePath()))); strings.Contains(stored, "job_") || len(r.outside()) > 0 {
		t.Error("a job is remembered after its lease")
	}
	r.grant(Terms{Holder: worker})
	r.want(fmt.Sprint(r.outside()), "[wkr_one]")
}
