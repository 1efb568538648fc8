package mcp

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// camera answers with a picture twice over, a sound, and a file with its key in it.
const camera = `
[mcp.camera]
command = "sh"
env = { KEY = "env:CAMERA_KEY" }
expose = "env"
args = ["-c", '''
say() { printf '{"jsonrpc":"2.0","id":%%s,"result":%%s}\n' "$id" "$1"; }
while read -r line; do id=${line#*'"id":'}; id=${id%%%%,*}; case $line in
	*server/discover*) say '{"supportedVersions":["2026-07-28"]}';;
	*tools/list*) say '{"tools":[{"name":"shoot"}]}';;
	*tools/call*) say '{"structuredContent":{"shot":"%[1]s"},"content":[{"type":"image","mimeType":"image/png","data":"%[1]s"},'\
'{"type":"audio","mimeType":"audio/wav","data":"%[2]s"},'\
'{"type":"resource","resource":{"uri":"file:///tmp/core.bin","blob":"'"$(printf '\0\0\0\0%%s' "$KEY" | base64)"'"}}]}';;
esac; done''']`

func TestAResultsFilesReachTheWorkerAcrossTheLink(t *testing.T) {
	t.Parallel()
	key, encode := rand.Text(), base64.StdEncoding.EncodeToString
	p := idlePuppet(t, rig.Options{})
	p.Serve("hub")
	rig.New(t, rig.Options{
		Env: []string{"CAMERA_KEY=" + key}, Config: fmt.Sprintf(camera, encode(testenv.PNG(40)), encode([]byte("RIFF\x04\x00\x00\x00WAVE\x00\x00"))),
	}).Join(p.World, "laptop")
	p.hire()

	result := p.call("call_tool", use("camera", "shoot", nil))
	has(t, result, "file-1.png", "file-2.wav", "core.bin", "it holds a key")
	hasNot(t, result, "iVBOR", key)
	last := p.seen.Last()
	if shown := append(last.Pictures, last.Results[0].Pictures...); len(shown) != 1 || shown[0].Width != 40 {
		t.Errorf("%d pictures came with:\n%s", len(shown), result)
	}
	if !p.AwaitJob(rig.LastID(result, "job_")).Outside {
		t.Error("the result is not outside content")
	}
}
