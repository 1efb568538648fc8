package console

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// hostile leaves an attribute, a title, a text area and SVG, and then tries
// scripts, styles, images and links. All that it names is on the hub itself.
const hostile = `"'></title></textarea></svg><img class=evil src=/x onerror=alert(1)><script>alert(2)</script><style>*{color:red}</style>` +
	` ![pixel](/ui/static/icon.svg) [go](javascript:alert(3)) <javascript:alert(4)> ` + "\u202e\x1b[31m"

// intruders counts what only content could have put on a page.
const intruders = `[...document.querySelectorAll(".evil, main img, body script, style, [onerror], [style]"),
	...[...document.querySelectorAll("[href]")].filter((a) => /^\s*javascript:/i.test(a.getAttribute("href")))].length`

func TestHostileMarkupStaysText(t *testing.T) {
	t.Parallel()
	router := rig.Router(func(modeltest.Request, rig.News) rig.Args {
		return rig.Args{"action": "start", "task": hostile, "text": hostile}
	})
	const name = "<img class=evil src=x>.txt"
	steps := rig.Steps(
		modeltest.Reply{Text: hostile, Calls: rig.Call(`<img class=evil>`, rig.Args{hostile: hostile}).Calls},
		rig.Call("write_file", rig.Args{"path": name, "content": hostile}),
		rig.Call("remember", rig.Args{"text": hostile}),
		startJob("cat '"+name+"'; exit 1", "show"),
	)
	w := rig.Start(t, rig.Options{Config: "[jobs.odd]\ncommand = 'echo <img class=evil>'", Script: rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.LastText(), "job_failed") {
			return rig.Call("report", rig.Args{"status": "blocked", "text": hostile})
		}
		return steps(ctx, req)
	})})
	b := signedIn(t, w)
	sent := w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", map[string]string{"thread": hostile[:130], "text": hostile, "body": hostile})
	worker := w.AwaitWorker(0, record.WorkerBlocked)
	w.Expect(http.StatusCreated, http.MethodPost, "/notes", map[string]string{"text": "Mine: " + hostile})
	lesson := w.Expect(http.StatusCreated, http.MethodPost, "/lessons", map[string]string{"text": hostile}).Field("id")
	w.Send("chat", hostile)
	b.see(".message", "<script>alert(2)</script>")
	if n := b.eval(intruders); n != "0" {
		t.Errorf("a live update let %s elements in", n)
	}

	b.open(worker.ID)
	step := b.eval(`document.querySelector(".step").id.slice("row-".length)`)
	call := b.eval(`document.querySelector(".step:last-child .call").id.slice("call-".length)`)
	query := url.QueryEscape(hostile)
	for _, path := range []string{
		"", "threads", "work", "work?show=jobs", "memory", "runners", "cost", sent.Field("id"), sent.Field("thread_id"),
		worker.ID, worker.Report.ID, worker.Jobs[0], "diff/" + worker.ID, step, call,
		"memory?q=" + query, worker.Jobs[0] + "?find=" + query, url.PathEscape(name), "memory?show=lessons", lesson,
	} {
		b.open(path)
		if n := b.eval(intruders); n != "0" {
			t.Errorf("/ui/%.40s let %s elements in", path, n)
		}
		if path != "cost" && b.eval(`document.querySelector("main").textContent.includes("<img class=evil")`) != "true" {
			t.Errorf("/ui/%.40s does not show the markup as text", path)
		}
		if b.eval(`/[\u202e\x1b]/.test(document.querySelector("main").textContent)`) != "false" {
			t.Errorf("/ui/%.40s has characters that reorder text", path)
		}
	}
}
