package runner_test

import (
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/testenv"
)

func TestAHubApartCannotAllowAHostForGood(t *testing.T) {
	testenv.Program(t, "curl")
	r := newRig(t, newRepo(t, ""), "[runner]\nhosts = ['Docs.example.com']")
	r.prepare(link.PrepareRequest{})
	id := r.start(link.JobSpec{Worker: workerID, Command: "curl -s https://unlisted.example.com/"})
	ask := r.ask()
	// With the request gone, the approval connects nothing.
	check(t, r.StopJob(t.Context(), id))
	r.await(id, ended)
	r.open()
	receipt, err := r.Answer(t.Context(), link.Answer{Fingerprint: ask.Fingerprint, Approve: true, Scope: link.Always})
	check(t, err)
	equal(t, receipt, link.Receipt{Late: true})
	hosts, err := r.AllowedHosts(t.Context())
	check(t, err)
	equal(t, strings.Join(hosts, " "), "docs.example.com:443")
	refused(t, r.ForgetHost(t.Context(), "docs.example.com"), "hosts under [runner]")
}
