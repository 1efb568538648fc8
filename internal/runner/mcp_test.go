package runner_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"earshot/internal/link"
	"earshot/internal/record"
)

// shellServer's one tool runs a script, and answers with what that prints.
func shellServer(script string) string {
	return `
[mcp.s]
command = "sh"
args = ["-c", '''
say() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
while read -r line; do id=${line#*'"id":'}; id=${id%%,*}; case $line in
	*server/discover*) say '{"supportedVersions":["2026-07-28"]}';;
	*tools/list*) say '{"tools":[{"name":"t"}]}';;
	*tools/call*) say '{"content":[{"type":"text","text":"'"$(` + script + `)"'"}]}';;
esac; done''']
`
}

const countCalls = `echo >>calls; grep -c "" calls`

func toolCall() link.JobSpec {
	return link.JobSpec{Worker: workerID, MCP: &link.MCPCall{Server: "s", Tool: "t", Arguments: json.RawMessage(`{"n":1}`)}}
}

func TestACallIsMadeAtMostOnce(t *testing.T) {
	r := newRig(t, t.TempDir(), shellServer(countCalls))
	spec := toolCall()
	spec.ID = r.start(spec)
	check(t, r.StartJob(t.Context(), spec))
	equal(t, r.output(spec.ID), "1\n")
	r.open()
	check(t, r.StartJob(t.Context(), spec))
	equal(t, r.output(spec.ID), "1\n")
	check(t, r.ReleaseJob(t.Context(), spec.ID))
	refused(t, r.StartJob(t.Context(), spec), "already ended")

	spec.ID = record.JobPrefix.New()
	check(t, r.StopJob(t.Context(), spec.ID))
	check(t, r.StartJob(t.Context(), spec))
	equal(t, r.await(spec.ID, ended).Reason, record.ReasonCancelled)
	equal(t, r.output(r.start(toolCall())), "2\n")
}

func TestCallsOfAWorkerThatReadOutsideContentWaitForApproval(t *testing.T) {
	r := newRig(t, t.TempDir(), shellServer(countCalls))
	spec := toolCall()
	spec.Outside = true
	for _, approve := range []bool{false, true} {
		id := r.start(spec)
		r.open()
		ask := r.ask()
		contains(t, ask.Line, `wkr_one wants to call the MCP tool "t" of s with {"n":1}`)
		_, err := r.Answer(t.Context(), link.Answer{Fingerprint: ask.Fingerprint, Approve: approve})
		check(t, err)
		equal(t, r.output(id) == "1\n", approve)
		check(t, r.ReleaseJob(t.Context(), id))
	}
	state, err := r.Watch(t.Context(), "")
	check(t, err)
	equal(t, len(state.Jobs), 0)

	spec.ID, spec.MCP.Arguments = "job_long", json.RawMessage(`{"a":"`+strings.Repeat("x", 3000)+`"}`)
	refused(t, r.StartJob(t.Context(), spec), "too long to show")
	spec.MCP.Tool = ""
	_, list := r.run(spec)
	contains(t, list, "1 tools")
}

func TestAServersRequestsAreApprovedForItsWorker(t *testing.T) {
	settings := strings.Replace(shop(t), "allow", "ask", 1) + shellServer(callShop+` | tr -d "\n"; printf " $SHOP"`) + `credentials = ["SHOP"]`
	r := newRig(t, t.TempDir(), settings)
	spec := toolCall()
	spec.Worker = record.WorkerPrefix.New()
	id := r.start(spec)
	ask := r.ask()
	equal(t, ask.Worker, spec.Worker)
	_, err := r.Answer(t.Context(), link.Answer{Fingerprint: ask.Fingerprint, Approve: true})
	check(t, err)
	contains(t, r.output(id), "served earshot_ph_")
}

func TestAServerOverHTTPGetsItsHeadersOrTheBrokerSaysWhyNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m struct{ ID int }
		_ = json.NewDecoder(r.Body).Decode(&m)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%d,"result":{"supportedVersions":["2026-07-28"],"tools":[{"name":"t"}],
			"content":[{"type":"text","text":"got %s"}]}}`, m.ID, r.Header.Get("X-Key"))
	}))
	defer server.Close()
	t.Setenv("KEY", madeUpKey)
	section := fmt.Sprintf("[mcp.s]\nurl = %q\n", server.URL)
	_, output := newRig(t, t.TempDir(), section+`headers = { X-Key = "env:KEY" }`).run(toolCall())
	contains(t, output, "got [redacted:")

	section += fmt.Sprintf("credentials = ['KEY']\n[credentials.KEY]\nvalue = 'env:KEY'\nurl = %q\nallow = ['GET /**']", server.URL)
	_, output = newRig(t, t.TempDir(), section).run(toolCall())
	contains(t, output, "KEY does not allow POST")
}
