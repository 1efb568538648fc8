package jobs

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestFetchURLWaitsForItsHostThroughAMessageAndARestart(t *testing.T) {
	t.Parallel()
	key := "gh" + "p_" + (rand.Text() + rand.Text())[:36]
	// As the user's own proxy, this is all that the broker can reach.
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/inside" {
			http.Redirect(w, r, "http://wiki.internal/", http.StatusFound)
			return
		}
		fmt.Fprintf(w, `<html><h1>Guide</h1><p>Use %s, then <a href="next">go on</a>.%s<p>the needle%[2]s`, key, strings.Repeat("<p>more words", 9000))
		fmt.Fprint(w, "<pre>===== 12 passed in 0.31s =====</pre>") // which does not make the page a test run
	}))
	defer web.Close()
	p := newPuppet(t, "", "HTTP_PROXY="+web.URL, "HTTPS_PROXY="+web.URL)
	fetch := func(address string) rig.Args { return rig.Args{"url": address} }
	worker := p.rests(rig.Call("fetch_url", fetch("http://docs.example.test/a/start")))
	var asked []approvals.Approval
	rig.Eventually(t, "a question", func() bool {
		asked = rig.List[approvals.Approval](p.API, "/approvals")
		return len(asked) == 1
	})
	p.tell(worker, "how is it going?")
	p.next("goes on in the background", "how is it going?")
	p.rests(rig.Call("wait", nil))
	p.Restart()
	if said := p.MustRun("approve", asked[0].ID); !strings.Contains(said, "approved for this task") {
		t.Errorf("earshot approve says %q", said)
	}
	p.AwaitJob(worker.Jobs[0])
	// An answer that comes before the fetch is back at the broker wakes the Worker by itself.
	p.next()
	p.call("wait", rig.Args{"job_ids": worker.Jobs}, "# Guide")

	shown := p.call("fetch_url", fetch("http://docs.example.test/b/other"), "# Guide", "[go on](http://docs.example.test/b/next)", "[redacted:")
	if strings.Contains(shown, key) || strings.Contains(shown, "the needle") || !rig.Get[record.Worker](p.API, "/workers/"+worker.ID).Outside {
		t.Errorf("the Worker is not marked, or was shown too much:\n%.500s", shown)
	}
	p.call("recall", rig.Args{"id": worker.Jobs[0], "grep": "needle"}, "the needle")
	p.call("fetch_url", fetch("http://docs.example.test/inside"), "not a public address")
	p.call("fetch_url", fetch("http://sam:word@docs.example.test/"), "holds a login")
	if audit := fmt.Sprint(rig.List[link.AuditRecord](p.API, "/audit")); !strings.Contains(audit, "docs.example.test:80 /b/other approved_host") {
		t.Errorf("the audit log has: %s", audit)
	}
}

func TestFetchURLReadsTheWorkersOwnServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "node")
	p := newPuppet(t, "")
	const serve = `node -e 'http.createServer((_, w) => w.end("<h1>Mine</h1>"))
		.listen(0, "127.0.0.1", function () { console.log("port " + this.address().port) })' >log &
		until grep port log; do kill -0 $! || break; sleep 0.05; done`
	_, port, _ := strings.Cut(p.call("shell", rig.Args{"command": serve}, "port "), "\nport ")
	p.call("fetch_url", rig.Args{"url": "http://localhost:" + strings.Fields(port)[0]}, "# Mine")
}
