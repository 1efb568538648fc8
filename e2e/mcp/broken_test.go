package mcp

import (
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

// brokenServer has a tool for each way to fail. Its "linger" holds the pipe
// "alive" open, and heeds neither its input nor TERM.
const brokenServer = `
[mcp.broken]
command = "sh"
args = ["-c", '''
say() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
text() { say '{"content":[{"type":"text","text":"'"$1"'"}]}'; }
while read -r line; do id=${line#*'"id":'}; id=${id%%,*}; case $line in
	*server/discover*) say '{"supportedVersions":["2026-07-28"]}';;
	*tools/list*) say '{"tools":[{"name":"crash"},{"name":"hang"},{"name":"junk"},{"name":"huge"},{"name":"long"},'\
'{"name":"linger"},{"name":"files/read all.ü"}]}';;
	*'"crash"'*) echo no licence >&2; exit 3;;
	*'"hang"'*) sleep 600;;
	*'"junk"'*) echo '{"jsonrpc":"2.0",<html>';;
	*'"huge"'*) cat /dev/zero;;
	*'"long"'*) text "$(seq -s ' ' 100000)";;
	*'"linger"'*) trap '' TERM; exec 3>alive; sleep 600;;
	*tools/call*) text fine;;
esac; done''']`

func TestBrokenServerGivesClearErrorsAndHarmsNothing(t *testing.T) {
	t.Parallel()
	const others = "\n[mcp.absent]\ncommand = 'no-such-program'\n[mcp.down]\nurl = 'http://127.0.0.1:1/mcp'"
	p := newPuppet(t, rig.Options{Config: brokenServer + "\ntrusted = true" + others})
	for tool, want := range map[string]string{"crash": "no licence", "junk": "<html>", "huge": "8 MiB", "nothing": `has no tool "nothing"`} {
		has(t, p.call("call_tool", use("broken", tool, nil)), `"failed"`, "MCP server broken", want)
	}
	long := p.call("call_tool", use("broken", "long", nil))
	has(t, long, " of 589 kB")
	hasNot(t, long, " 100000")
	has(t, p.Output(rig.LastID(long, "job_")), " 99999 100000")
	has(t, p.call("find_tools", rig.Args{"server": "absent"}), "MCP server absent", "no-such-program")
	has(t, p.call("find_tools", rig.Args{"server": "down"}), "MCP server down: cannot be reached")

	// A name that no provider takes is only ever an argument.
	has(t, p.call("call_tool", use("broken", "files/read all.ü", nil)), "fine")
	has(t, p.call("call_tool", rig.Args{"server": "broken", "tool": "hang", "timeout": "1s"}), "timed out before MCP server broken answered")
	has(t, p.call("call_tool", use("broken", "files/read all.ü", nil)), "fine")
}

func TestServerIsReapedAndItsCallIsNotRepeated(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		top  string
		kill bool
	}{"at the Worker's end": {}, "after a kill": {kill: true}, "after a kill, with no sandbox": {`sandbox = "off"`, true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPuppet(t, rig.Options{Top: c.top, Config: brokenServer})
			p.call("find_tools", rig.Args{"server": "broken"})
			pipe := filepath.Join(p.Data, "runner", "servers", "mcp_broken", "alive")
			if err := syscall.Mkfifo(pipe, 0o600); err != nil {
				t.Fatal(err)
			}
			id := p.start("call_tool", use("broken", "linger", nil))
			alive, err := os.Open(pipe)
			if err != nil {
				t.Fatal(err)
			}
			defer alive.Close()
			want := record.ReasonCancelled
			if c.kill {
				p.rest()
				p.Process.Kill()
			} else {
				p.replies <- rig.Report("Gave up.")
			}
			if _, err := io.ReadAll(alive); err != nil {
				t.Fatal(err)
			}
			if c.kill {
				p.Up()
				want = record.ReasonInterrupted
				has(t, p.next(), "its outcome is unknown")
			}
			if job := p.AwaitJob(id); job.Reason != want {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}
