package mcpclient

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// scripted is a server whose one tool runs the given shell text.
func scripted(t *testing.T, onDiscover, onCall string, prepare func(*exec.Cmd)) *Client {
	script := `say() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
	ok() { say '{"content":[{"type":"text","text":"fine"}]}'; }
	new() { say '{"supportedVersions":["2026-07-28"]}'; }
	while read -r line; do id=${line#*'"id":'}; id=${id%%,*}; case $line in
		*server/discover*) ` + onDiscover + `;;
		*'"initialize"'*) say '{"protocolVersion":"2024-11-05"}';;
		*tools/list*) say '{"tools":[{"name":"t"}]}';;
		*tools/call*) ` + onCall + `;;
		*notifications/cancelled*) echo cancelled >&3;;
	esac; done`
	dir := t.TempDir()
	c := New(Options{Name: "s", Command: func(context.Context) (*exec.Cmd, error) {
		cmd := exec.Command("/bin/sh", "-c", script)
		if cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}; prepare != nil {
			prepare(cmd)
		}
		return cmd, nil
	}})
	t.Cleanup(c.Close)
	return c
}

// pings asks without end, and reads no answer. It is cut off, should nothing else stop it.
const pings = `yes '{"jsonrpc":"2.0","id":"p","method":"ping"}' | head -n 20000; exit`

func TestBrokenServerGivesAClearErrorAndIsStartedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		script, phrase string
		want           error
	}{
		"crash":   {"echo no licence >&2; exit 3", "exit status 3); its last words:\nno licence", ErrExited},
		"mangled": {`echo '{"jsonrpc":"2.0","id'`, `{"jsonrpc"`, ErrJunk},
		"flood":   {"yes " + strings.Repeat("junk", 100), "junk", ErrJunk},
		"pings":   {pings, "requests of its own", ErrJunk},
		"huge":    {"cat /dev/zero", "8 MiB", ErrTooLarge},
		"empty":   {"say '{}'", "neither content", ErrJunk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := scripted(t, "new", "if [ -e once ]; then ok; else : > once; "+c.script+"; fi", nil)
			if _, err := client.Call(t.Context(), "t", nil, Hooks{}); !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.phrase) {
				t.Errorf("got %v", err)
			}
			if result, err := client.Call(t.Context(), "t", nil, Hooks{}); err != nil || textOf(result) != "fine" {
				t.Errorf("then got %+v, %v", result, err)
			}
		})
	}
}

func TestAFloodOutsideAnyCallEndsTheServer(t *testing.T) {
	t.Parallel()
	c := New(Options{Command: func(context.Context) (*exec.Cmd, error) { return exec.Command("/bin/sh", "-c", pings), nil }})
	defer c.Close()
	if _, err := c.Tools(t.Context()); !errors.Is(err, errFlood) {
		t.Error(err)
	}
}

func TestEarlierServersAreRecognisedHoweverTheyRefuse(t *testing.T) {
	for name, refusal := range map[string]string{
		"error": `echo a banner; echo '{"jsonrpc":"2.0","id":1,"error":{"code":-32600,"message":"no"}}'`, "exit": "exit 1", "silence": ":",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if result, err := scripted(t, refusal, "ok", nil).Call(t.Context(), "t", nil, Hooks{}); err != nil || textOf(result) != "fine" {
				t.Errorf("got %+v, %v", result, err)
			}
		})
	}
}

func TestANewServerThatIsSlowToStartIsNotTakenForAnEarlierOne(t *testing.T) {
	t.Parallel()
	// At its first start it is not ready for "server/discover" until "initialize" has come too.
	const slow = `if [ -e once ]; then new; else : > once; read -r line; echo '{"jsonrpc":"2.0","id":2,"error":{"code":-32601}}'; fi`
	mustBeFine(t, scripted(t, slow, "ok", nil), "", Hooks{})
}

func TestMessagesThatLackTheirPartsDoNoHarm(t *testing.T) {
	t.Parallel()
	mustBeFine(t, scripted(t, "new", `echo '{"jsonrpc":"2.0","id":"q","method":"elicitation/create"}
{"jsonrpc":"2.0","method":"notifications/elicitation/complete"}
{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"no"}}'
		say '{"inputRequests":{"q":null},"content":[{"type":"text","text":"fine"}]}'`, nil), "", Hooks{})
}

func TestServerThatNeverSpeaksIsGivenUp(t *testing.T) {
	t.Parallel()
	c := New(Options{Timeout: 50 * time.Millisecond, Command: func(context.Context) (*exec.Cmd, error) {
		return exec.Command("sleep", "600"), nil
	}})
	defer c.Close()
	if _, err := c.Tools(t.Context()); !errors.Is(err, ErrSilent) {
		t.Error(err)
	}
}

func TestHungCallIsCancelledAndCloseReapsTheWholeGroup(t *testing.T) {
	t.Parallel()
	// Every process of the server holds this pipe, so its end shows that all are gone.
	ours, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer ours.Close()
	const hang = `trap '' TERM; sleep 600 & token=${line#*'"progressToken":'}; token=${token%%[,\}]*}
		echo '{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":'$token'}}'`
	c := scripted(t, "new", hang, func(cmd *exec.Cmd) { cmd.ExtraFiles = []*os.File{theirs} })
	ctx, stop := context.WithCancel(t.Context())
	if _, err := c.Call(ctx, "t", nil, Hooks{Progress: func(string) { stop() }}); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	theirs.Close()
	if _, err := io.ReadFull(ours, make([]byte, len("cancelled\n"))); err != nil {
		t.Errorf("the server was not told: %v", err)
	}
	c.Close()
	if rest, err := io.ReadAll(ours); len(rest) > 0 || err != nil {
		t.Errorf("then came %q, %v", rest, err)
	}
	if _, err := c.Tools(t.Context()); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func textOf(result Result) string {
	text, _ := result.Split()
	return text
}
