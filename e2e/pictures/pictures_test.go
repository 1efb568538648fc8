package pictures

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func shot(t *testing.T, width, height int) []byte {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// send returns the message as it was stored.
func send(w *rig.World, text string, files ...api.NewFile) api.TriggerDetail {
	answer := w.Expect(http.StatusAccepted, "POST", "/triggers", rig.Args{"thread": "chat", "text": text, "files": append([]api.NewFile{}, files...)})
	return rig.Get[api.TriggerDetail](w.API, "/triggers/"+answer.Field("id"))
}

// sizes lists the pictures in some turns.
func sizes(turns ...model.Message) string {
	var all []string
	for p := range (model.Request{Messages: turns}).Pictures() {
		all = append(all, fmt.Sprintf("%dx%d", p.Width, p.Height))
	}
	return strings.Join(all, " ")
}

func workers(w *rig.World) []modeltest.Request {
	return slices.DeleteFunc(w.Model.Requests(), func(req modeltest.Request) bool { return req.HasTool("route") })
}

var acknowledge = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "Seen " + news.ID}
})

// ask returns a message, and the request that had it answered.
func ask(w *rig.World, text string, files ...api.NewFile) (api.TriggerDetail, modeltest.Request) {
	sent := send(w, text, files...)
	w.AwaitTrigger(sent.ThreadID, record.KindReply, sent.ID)
	requests := w.Model.Requests()
	return sent, requests[len(requests)-1]
}

func has(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func TestAPictureReachesTheRouterAndItsWorker(t *testing.T) {
	for _, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			worker := func(_ context.Context, req modeltest.Request) modeltest.Reply {
				switch len(req.Messages) {
				case 1:
					return modeltest.Calls(modeltest.Call("read_file", rig.Args{"path": "page.png"}), modeltest.Call("read_file", rig.Args{"path": "cut.png"}))
				case 3:
					return rig.Call("recall", rig.Args{"id": rig.LastID(req.Messages[0].Text, "att_")})
				}
				return rig.Report("Seen.", rig.LastID(req.LastText(), "att_"))
			}
			page := string(shot(t, 600, 3000))
			w := rig.Start(t, rig.Options{Format: format, Script: rig.Roles(rig.StartAll, worker),
				Files: map[string]string{"page.png": page, "cut.png": page[:100]}})
			id := send(w, "", api.NewFile{Name: "bug.png", Data: shot(t, 2000, 1000)}).Attachments[0].ID
			if cites := w.AwaitWorker(0, record.WorkerDone).Report.Cites; !slices.Contains(cites, id) {
				t.Errorf("the report cites %q", cites)
			}

			router, seen := w.Model.Requests()[0], workers(w)
			has(t, router.Text(), id+` "bug.png", image/png, 2000x1000`, "scaled from 2000x1000 to 1568x784")
			has(t, seen[1].LastText(), "part 2 of 2", `"cut.png", image/png, 100 bytes; not shown as a picture: it is damaged`)
			got := []string{sizes(router.Last()), sizes(seen[0].Last()), sizes(seen[1].Last()), sizes(seen[2].Last())}
			if !slices.Equal(got, []string{"1568x784", "1568x784", "600x1524 600x1524", "1568x784"}) {
				t.Errorf("the models saw %q", got)
			}
			if !reflect.DeepEqual(seen[2].Messages[:3], seen[1].Messages) {
				t.Error("a request does not extend the one before")
			}

			// What a Worker read goes with it, and what it was given stays.
			w.MustRun("forget", w.AwaitWorker(0, record.WorkerDone).ID)
			w.Expect(http.StatusGone, "GET", "/attachments/"+rig.LastID(seen[1].Last().Results[0].Text, "att_"), nil)
			w.Expect(http.StatusOK, "GET", "/attachments/"+id, nil)
		})
	}
}

func TestASmallBudgetTakesManyPictures(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: acknowledge, Router: "context_tokens = 4000"})
	w.Model.SetContextLimit(4000)
	files := slices.Repeat([]api.NewFile{{Name: "shot.png", Data: shot(t, 700, 700)}}, 8)
	for range 3 {
		sent, req := ask(w, "what is this?", files...)
		has(t, sizes(req.Last()), "448x448")
		has(t, req.LastText(), "for lack of room", "there is no room", sent.Attachments[1].ID, "more attachments; recall "+sent.ID)
	}
}

func TestAPictureSpillsToItsIDAndIsSeenAcrossASpill(t *testing.T) {
	t.Parallel()
	const reads = 8
	w := rig.Start(t, rig.Options{Worker: "context_tokens = 12000", Files: map[string]string{"a.png": string(shot(t, 1200, 1200))},
		Script: rig.Roles(rig.StartAll, func() modeltest.Script {
			var replies []modeltest.Reply
			for i := range reads {
				replies = append(replies, rig.Call("read_file", rig.Args{"path": "a.png", "limit": i + 1}))
			}
			return rig.Steps(append(replies, rig.Report("Seen."))...)
		}())})
	w.Model.SetContextLimit(12000)
	given := send(w, "look", api.NewFile{Name: "data.zip", Data: []byte("PK\x03\x04\x00")}).Attachments[0].ID
	w.AwaitWorker(0, record.WorkerDone)

	seen, spills := workers(w), 0
	for _, req := range seen[1:] {
		if sizes(req.Last()) != "1200x1200" {
			t.Errorf("a read was answered with %q", sizes(req.Last()))
		}
		if len(req.Messages) == 1 {
			spills++
			_, left, _ := strings.Cut(req.LastText(), "# Earlier attachments")
			has(t, left, "- "+given+` "data.zip"`, `"a.png", image/png, 1200x1200`)
		}
	}
	if spills == 0 || len(seen) != reads+1 {
		t.Errorf("%d requests had %d spills", len(seen), spills)
	}
}

func TestAStepGoesOnWithoutPicturesThatItCannotHave(t *testing.T) {
	for name, c := range map[string]struct {
		provider string
		refusal  modeltest.Reply
		told     string
		tries    int
	}{
		"configured": {"vision = false", modeltest.Reply{}, "takes no pictures", 0},
		"learnt":     {"", modeltest.Reply{Status: 404, Error: "No endpoints found that support image input"}, "takes no pictures", 1},
		"unreadable": {"", modeltest.Reply{Status: 500, Error: "Failed to load image"}, "refused", 2},
		"forbidden":  {"", modeltest.Reply{Status: 403, Error: "Not on this plan"}, "refused", 2},
		// The second is tried again in a fresh conversation.
		"too large": {"", modeltest.Reply{Status: 413, Body: "<html>"}, "refused", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, rig.Options{Provider: c.provider, Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
				if sizes(req.Messages...) != "" {
					return c.refusal
				}
				return acknowledge(ctx, req)
			}})
			for range 2 {
				sent, req := ask(w, "what is this?", api.NewFile{Name: "bug.png", Data: shot(t, 30, 20)})
				id := sent.Attachments[0].ID
				has(t, req.LastText(), id+` "bug.png", image/png, 30x20`, "you cannot see "+id, c.told)
			}
			if tries := len(w.Model.Requests()) - 2; tries != c.tries {
				t.Errorf("%d requests had pictures, want %d", tries, c.tries)
			}
		})
	}
}

func TestAFallBackModelThatCannotSeeIsToldSo(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Refusals: true, Router: `fallback = ["test/` + modeltest.BlindPrefix + `"]`,
		Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if req.Model == "small" {
				return modeltest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"600"}}}
			}
			return acknowledge(ctx, req)
		}})
	_, req := ask(w, "what is this?", api.NewFile{Data: shot(t, 30, 20)})
	has(t, req.LastText(), "takes no pictures")
}
