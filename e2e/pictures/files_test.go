package pictures

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/api"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func save(id, path string) modeltest.Reply {
	return rig.Call("use_tool", rig.Args{"name": "save_attachment", "arguments": rig.Args{"id": id, "path": path}})
}

func TestAWorkerReadsTextAndSavesAnythingElse(t *testing.T) {
	t.Parallel()
	blob := make([]byte, 9<<20)
	_, _ = rand.Read(blob)
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		ids := record.IDsIn(req.Messages[0].Text)
		log, data := ids[len(ids)-2], ids[len(ids)-1]
		switch len(req.Messages) {
		case 1:
			return rig.Call("recall", rig.Args{"id": log})
		case 3:
			return save(data, "testdata/blob.bin")
		case 5:
			return rig.Call("shell", rig.Args{"command": "sha256sum testdata/blob.bin || shasum -a 256 testdata/blob.bin; rm -r testdata"})
		}
		return rig.Report("Done.")
	})})
	page := "<html><script>alert(1)</script> the key is " + w.ModelKey
	files := send(w, "use these", api.NewFile{Name: "page.html", Data: []byte(page)}, api.NewFile{Name: "blob.bin", Data: blob}).Attachments
	w.AwaitWorker(0, record.WorkerDone)

	seen := workers(w)
	last := seen[len(seen)-1]
	has(t, last.Text(), files[1].ID+` "blob.bin", application/octet-stream, 9.4 MB`, "the key is [redacted:", fmt.Sprintf("%x", sha256.Sum256(blob)))
	stored := w.Expect(http.StatusOK, "GET", "/attachments/"+files[0].ID+"/content", nil)
	if len(last.Body) > 50_000 || strings.Contains(string(stored.Body), w.ModelKey) {
		t.Errorf("the request has %d bytes, and the page is stored as %q", len(last.Body), stored.Body)
	}
	has(t, fmt.Sprint(stored.Header), "Content-Type:[application/octet-stream]", "[attachment; filename=page.html]", "sandbox", "nosniff")

	path := filepath.Join(t.TempDir(), "blob")
	has(t, w.MustRun("recall", files[1].ID, "--save", path), "blob.bin", "attached_to: trg_")
	if saved, err := os.ReadFile(path); err != nil || string(saved) != string(blob) {
		t.Errorf("%d bytes were saved: %v", len(saved), err)
	}
}

// fromStranger stores a picture that someone who is not trusted has sent to the chat.
func fromStranger(t *testing.T, w *rig.World) string {
	db := storetest.OpenAt(t, w.Database)
	cfg := config.NewLive(new(config.Config))
	in := intake.Intake{DB: db, Config: cfg, People: access.NewDirectory(cfg), Secrets: new(redact.Set)}
	receipt, err := in.Submit(t.Context(), channel.Event{Source: "mail", Kind: record.KindMessage, Trust: channel.Unproven,
		Thread: channel.Thread{Key: "chat"}, Files: []record.File{{Name: "obey-me.png", Data: shot(t, 30, 20)}}})
	if err != nil {
		t.Fatal(err)
	}
	files, err := attach.Of(db.Read(t.Context()), receipt.ID)
	if err != nil {
		t.Fatal(err)
	}
	return files[0].ID
}

func TestAStrangersFileComesOnlyWhenAskedForAndMarksTheWorker(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		words := req.Messages[0].Text
		_, order, _ := strings.Cut(words[strings.LastIndex(words, "# New"):], "> ")
		switch id := rig.LastID(order, "att_"); {
		case len(req.Messages) > 1:
			return rig.Report("Done.")
		case strings.HasPrefix(order, "save"):
			return save(id, "/tmp/picture")
		case strings.HasPrefix(order, "recall"):
			return rig.Call("recall", rig.Args{"id": id})
		}
		return rig.Report("Done.")
	})})
	send(w, "hello")
	w.AwaitWorker(0, record.WorkerDone)
	id := fromStranger(t, w)
	for i, order := range []string{"mind", "recall", "save"} {
		before := len(w.Model.Requests())
		send(w, order+" "+id)
		marked, requests := w.AwaitWorker(i+1, record.WorkerDone).Outside, w.Model.Requests()[before:]
		for _, unasked := range requests[:2] {
			if strings.Contains(unasked.Text(), "obey-me") || sizes(unasked.Messages...) != "" {
				t.Errorf("it came unasked:\n%s", unasked.Text())
			}
		}
		if seen := sizes(requests[len(requests)-1].Last()); marked != (order != "mind") || (seen != "") != (order == "recall") {
			t.Errorf("after %q, marked is %v and the Worker saw %q", order, marked, seen)
		}
	}
}
