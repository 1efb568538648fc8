package via

import (
	"bytes"
	"crypto/rand"
	"image"
	"image/png"
	"net/http"
	"slices"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestPicturesGoThroughTheRunnerAndNeverOutgrowIt(t *testing.T) {
	t.Parallel()
	// It does not compress, and takes few tokens for its 580 kB.
	noise := image.NewNRGBA(image.Rect(0, 0, 380, 380))
	_, _ = rand.Read(noise.Pix)
	var file bytes.Buffer
	if err := png.Encode(&file, noise); err != nil {
		t.Fatal(err)
	}
	p := newPair(t, modeltest.Anthropic, rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		return rig.Args{"action": "reply", "text": "Seen " + news.ID}
	}))
	p.dial()
	for round := range 2 {
		sent := p.hub.Expect(http.StatusAccepted, "POST", "/triggers",
			rig.Args{"thread": "chat", "files": slices.Repeat([]api.NewFile{{Data: file.Bytes()}}, 6)})
		p.hub.AwaitTrigger(sent.Field("thread_id"), record.KindReply, sent.Field("id"))
		req := p.laptop.Model.Requests()[round]
		if shown := req.Last().Pictures; len(req.Messages) != 1 || len(shown) != 6 || !bytes.Equal(shown[5].Data, file.Bytes()) {
			t.Errorf("request %d has %d turns, the last with %d pictures", round, len(req.Messages), len(shown))
		}
	}
}
