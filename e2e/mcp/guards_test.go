package mcp

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"runtime"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestOutsideContentPutsAnswersAndCallsBehindApproval(t *testing.T) {
	t.Parallel()
	peer, secret := paintersEarshot(t), rand.Text()
	p := newPuppet(t, rig.Options{Env: []string{"HOOK_SECRET=" + secret, "PEER_TOKEN=" + peer.Token}, Config: fmt.Sprintf(`
		[github]
		webhook_secret = "env:HOOK_SECRET"
		[mcp.peer]
		trusted = true
		url = "%s/mcp"
		headers = { Authorization = "Bearer {{env:PEER_TOKEN}}" }`, peer.URL)})
	paint := modeltest.Call("call_tool", use("peer", "start_worker", rig.Args{"task": "Paint the shed."}))
	p.replies <- modeltest.Calls(paint, modeltest.Call("read_file", rig.Args{"path": "."}))
	has(t, p.next(), " has question 1", "not run: something new came")
	id := p.job()

	comment := []byte(`{"action": "created", "repository": {"id": 9, "full_name": "acme/shed"}, "sender": {"login": "passer-by"},
		"issue": {"id": 8, "number": 1, "user": {"login": "passer-by"}}, "comment": {"id": 7, "body": "Pink!", "user": {"login": "passer-by"}}}`)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(comment)
	delivered, _ := p.Try(http.MethodPost, "/hooks/github", comment,
		"X-GitHub-Event", "issue_comment", "X-GitHub-Delivery", "a", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	has(t, p.call("recall", rig.Args{"id": delivered.Field("id")}), "Pink!")

	answer := rig.Args{"job_id": id, "question": 1, "values": rig.Args{"answer": "pink"}}
	has(t, p.call("answer_job", answer), "waits for approval")
	p.replies <- rig.Call("wait", nil)
	p.AwaitWorker(0, record.WorkerWaiting)
	p.approve(`{"answer":"pink"}`)
	has(t, p.next(), "was approved")
	p.call("answer_job", answer)
	p.until(id + " done")

	held := p.start("call_tool", use("peer", "search", rig.Args{"query": "pink"}))
	p.approve(`call the MCP tool "search"`)
	p.until(held + " done")
}

func TestHTTPSWithNoCredentialGoesThroughTheBroker(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("Go reads SSL_CERT_FILE only on Linux")
	}
	peer, dir := rig.Start(t, rig.Options{}), t.TempDir()
	address, _ := url.Parse(peer.URL)
	front := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(address))
	t.Cleanup(front.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	rig.WriteFiles(t, dir, map[string]string{"ca.pem": string(certificate)})
	env := []string{"SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem"), "PEER_TOKEN=" + peer.Token}
	p := newPuppet(t, rig.Options{Env: env, Config: fmt.Sprintf(`
		[mcp.peer]
		url = "%s/mcp"
		headers = { Authorization = "Bearer {{env:PEER_TOKEN}}" }`, front.URL)})
	has(t, p.call("find_tools", rig.Args{"server": "peer", "query": "start_job"}), `"depends_on"`)
	has(t, p.MustRun("audit"), "mcp_peer-wkr_")
}
