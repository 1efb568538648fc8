package via

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestHeadersComeFromBothSidesAndASecondKeyStaysHome(t *testing.T) {
	t.Parallel()
	second := "gate-" + rand.Text()
	p := newPair(t, modeltest.Anthropic, router)
	p.hub.Configure(rig.Options{Router: `model = "test/small"`, Config: fmt.Sprintf(`[providers.test]
		format = "anthropic"
		base_url = %q
		via = "laptop"
		headers = { anthropic-workspace-id = "wrkspc_1", x-team = "hub" }`, p.laptop.ModelURL)})
	p.hub.Process.Kill()
	p.hub.Serve("hub")
	p.tap = newTap(t, p.hub.URL)
	text, err := os.ReadFile(p.laptop.ConfigFile)
	if err != nil {
		t.Fatal(err)
	}
	p.configureLaptop(string(text) + `headers = { x-team = "laptop", x-gate-token = "Bearer {{env:GATE}}" }`)
	p.dial()
	_, chat := p.hub.Send("chat", "what is the capital of Portugal?")
	p.awaitStatus("the header x-gate-token has no usable value")

	p.laptop.Env = append(p.laptop.Env, "GATE="+second)
	p.dial()
	p.hub.Send("chat", "well?")
	p.hub.AwaitTrigger(chat, record.KindReply, "Lisbon.")
	got := p.laptop.Model.Requests()[0].Header
	for name, want := range map[string]string{"Anthropic-Workspace-Id": "wrkspc_1", "X-Team": "laptop", "X-Gate-Token": "Bearer " + second} {
		if got.Get(name) != want {
			t.Errorf("%s is %q, want %q", name, got.Get(name), want)
		}
	}
	status := string(p.hub.Expect(http.StatusOK, http.MethodGet, "/status", nil).Body)
	if strings.Contains(p.tap.traffic()+p.laptop.Process.Output()+status, second) {
		t.Error("the second key has left the runner")
	}
	if output, _ := p.hub.Run("doctor", "--live"); !strings.Contains(output, `was not called: its key is on the runner "laptop"`) {
		t.Errorf("doctor said:\n%s", output)
	}
}
