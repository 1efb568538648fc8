package mcp

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

const loginAdvice = "`earshot mcp login notes`"

// hosted is hosted.js.
type hosted struct {
	*rig.API
	// home is where clients find it, and env what makes them trust it.
	home string
	env  []string
}

type hostedState struct {
	Issued, Access, Refresh  []string
	Renewals, Reused, Strays int
}

func startHosted(t *testing.T, args ...string) hosted {
	address := printedAddress(t, rig.Spawn(t, node(t, nil, "hosted.js", args...)))
	return hosted{API: &rig.API{TB: t, URL: address}, home: address}
}

// startHostedOnTLS does without where Go ignores SSL_CERT_FILE.
func startHostedOnTLS(t *testing.T) hosted {
	if runtime.GOOS == "darwin" {
		return startHosted(t)
	}
	front, dir := httptest.NewUnstartedServer(nil), t.TempDir()
	server := startHosted(t, "https://"+front.Listener.Addr().String())
	target, _ := url.Parse(server.URL)
	front.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	front.StartTLS()
	t.Cleanup(front.Close)
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
	rig.WriteFiles(t, dir, map[string]string{"root.pem": string(root)})
	server.home, server.env = front.URL, []string{"SSL_CERT_FILE=" + dir + "/root.pem", "CURL_CA_BUNDLE=" + dir + "/root.pem"}
	return server
}

func printedAddress(t *testing.T, process *rig.Process) (address string) {
	t.Helper()
	rig.Eventually(t, "an address", func() bool {
		address = regexp.MustCompile(`(?m)^http://\S+\n`).FindString(process.Output())
		return address != "" || process.Exited()
	})
	return strings.TrimSpace(address)
}

func (h hosted) section(path string) string {
	return fmt.Sprintf("[mcp.notes]\nurl = '%s%s'\ntrusted = true\n", h.home, path)
}

func (h hosted) set(changes rig.Args) (state hostedState) {
	h.TB.Helper()
	if err := h.Expect(http.StatusOK, http.MethodPost, "/control", changes).Decode(&state); err != nil {
		h.TB.Fatal(err)
	}
	return state
}

func (h hosted) state() hostedState { return h.set(rig.Args{}) }

// loginByPaste plays a browser on another machine, which cannot follow the last redirect.
func loginByPaste(t *testing.T, w *rig.World, flags ...string) string {
	t.Helper()
	cmd := w.Command(append([]string{"mcp", "login", "notes"}, flags...)...)
	keyboard, _ := cmd.StdinPipe()
	process := rig.Spawn(t, cmd)
	request, _ := http.NewRequest(http.MethodGet, printedAddress(t, process), nil)
	resp, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	_, _ = io.WriteString(keyboard, "what now?\n"+resp.Header.Get("Location")+"\n")
	rig.Eventually(t, "the login to end", process.Exited)
	has(t, process.Output(), "That is not the answer", "Logged in to notes")
	return process.Output()
}

func (p *puppet) whoami() string { return p.call("call_tool", use("notes", "whoami", nil)) }

// printed returns the output of a job that prints a token, which its command has only in pieces.
func (p *puppet) printed(token string) string {
	job := p.StartJob(fmt.Sprintf("echo %s''%s", token[:18], token[18:]))
	p.AwaitJob(job)
	return p.Output(job)
}

func (p *puppet) awaitLoginAlert(open bool) {
	p.t.Helper()
	rig.Eventually(p.t, fmt.Sprint("an open alert to be ", open), func() bool {
		return strings.Contains(string(p.Expect(http.StatusOK, http.MethodGet, "/status", nil).Body), loginAdvice) == open
	})
}

func TestALoginServesWorkersAndItsTokensStayInTheVault(t *testing.T) {
	t.Parallel()
	server := startHostedOnTLS(t)
	browser := "BROWSER=no-such-browser:" + testenv.Program(t, "curl") + " -sL -o /dev/null"
	p := newPuppet(t, rig.Options{Config: server.section("/mcp"), Env: append(server.env, browser)})
	has(t, p.whoami(), "wants a login", loginAdvice)
	p.awaitLoginAlert(true)
	shown, code := p.Run("doctor")
	if has(t, shown, loginAdvice); code != 1 {
		t.Errorf("doctor exited with %d", code)
	}

	shown += p.MustRun("mcp", "login", "notes")
	has(t, p.whoami(), "You are in, by [redacted:mcp-login.notes.access_token]")
	p.awaitLoginAlert(false)

	// An outage while the token is refused costs only the calls that fall in it.
	server.set(rig.Args{"access": []string{}, "down": true})
	during := p.whoami()
	has(t, during, "could not be renewed just now")
	hasNot(t, during, loginAdvice)
	server.set(rig.Args{"down": false})
	has(t, p.whoami(), "You are in")

	// A second process renews too, and the first goes on with what that one stored.
	server.set(rig.Args{"access": []string{}})
	doctor, _ := p.Run("doctor")
	has(t, doctor, "logged in")
	has(t, p.whoami(), "You are in")
	state := server.state()
	if state.Renewals != 2 || state.Reused != 0 {
		t.Errorf("the server saw %+v", state)
	}

	has(t, p.printed(state.Refresh[0]), "[redacted:mcp-login.notes.refresh_token]")
	audit := p.MustRun("audit", "--json")
	has(t, audit, `"mcp.notes"`)
	shown += doctor + audit + p.MustRun("secrets", "list") + p.Process.Output() + string(p.seen.Body) + string(p.Unpacked())
	if p.OnPostgres() {
		shown += string(p.Stored())
	}
	_ = filepath.WalkDir(p.Data, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path)
			shown += string(data)
		}
		return nil
	})
	hasNot(t, shown, state.Issued...)

	has(t, p.MustRun("mcp", "logout", "notes"), "revoked")
	if state := server.state(); len(state.Access)+len(state.Refresh) > 0 {
		t.Errorf("the server still has %+v", state)
	}
	has(t, p.whoami(), loginAdvice)
	p.awaitLoginAlert(true)
	has(t, p.MustRun("mcp", "logout", "notes"), "There is no login")
}

func TestAStopAwaitsARenewalAndACrashTriesItAgain(t *testing.T) {
	t.Parallel()
	rig.NeedsOneProcess(t)
	server := startHosted(t)
	p := idlePuppet(t, rig.Options{Config: server.section("/mcp")})
	loginByPaste(t, p.World)
	p.Up()
	p.hire()
	renewing := func(count int) {
		server.set(rig.Args{"access": []string{}, "hold": true})
		p.replies <- rig.Call("call_tool", use("notes", "whoami", nil))
		rig.Eventually(t, "a renewal", func() bool { return server.state().Renewals == count })
	}

	renewing(1)
	_ = p.Process.Cmd.Process.Signal(syscall.SIGTERM)
	rig.Eventually(t, "the API to close", func() bool { _, err := p.Try(http.MethodGet, "/status", nil); return err != nil })
	server.set(rig.Args{"hold": false})
	rig.Eventually(t, "Earshot to stop", p.Process.Exited)
	p.Up()
	p.next()
	has(t, p.whoami(), "You are in")

	renewing(2)
	p.Process.Kill()
	server.set(rig.Args{"hold": false})
	p.Up()
	p.next()
	// This server takes a refresh token only once.
	has(t, p.whoami(), "its login has ended", loginAdvice)
	loginByPaste(t, p.World)
	has(t, p.whoami(), "You are in")

	p.Configure(rig.Options{Config: server.section("/other")})
	doctor, _ := p.Run("doctor")
	has(t, doctor, "its url has changed", loginAdvice)
	if state := server.state(); state.Reused != 1 || state.Strays > 0 {
		t.Errorf("the server saw %+v", state)
	}
}

func TestABrokerOfItsOwnKeepsTheLoginInItsVault(t *testing.T) {
	t.Parallel()
	server := startHosted(t)
	own := rig.New(t, rig.Options{})
	token := "BROKER_TOKEN=" + own.Token
	sections := fmt.Sprintf("%s[broker]\nsocket = '%s/control.sock'\ntoken = 'env:BROKER_TOKEN'", server.section("/mcp"), own.Home)
	own.Configure(rig.Options{Config: sections})
	own.Env = append(own.Env, token)
	rig.Spawn(t, own.Command("broker"))
	rig.Eventually(t, "the broker", func() bool { _, err := os.Stat(filepath.Join(own.Home, "control.sock")); return err == nil })
	p := newPuppet(t, rig.Options{Config: sections, Env: []string{token}})
	loginByPaste(t, own, "--no-browser")
	server.set(rig.Args{"access": []string{}})
	has(t, p.whoami(), "You are in, by [redacted:")

	has(t, p.printed(server.state().Refresh[0]), "[redacted:mcp-login.notes.refresh_token]")
	hasNot(t, p.MustRun("secrets", "list"), "mcp-login")

	server.set(rig.Args{"access": []string{}, "refresh": []string{}})
	has(t, p.whoami(), "its login has ended", loginAdvice)
}
