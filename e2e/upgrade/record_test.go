package upgrade

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestRecordThisVersion(t *testing.T) {
	version := os.Getenv("EARSHOT_UPGRADE_RECORD")
	if version == "" {
		t.Skip("skipped: set EARSHOT_UPGRADE_RECORD to the name of a new folder")
	}
	dir := filepath.Join("testdata", version)
	if _, err := os.Stat(dir); err == nil {
		t.Fatalf("%s exists; if that version was never released, remove it first", dir)
	}
	github := githubtest.New(t)
	w := rig.New(t, rig.Options{
		Script: rig.Roles(rig.Router(route), work), Files: map[string]string{"sum.txt": "1 + 1 = 3\n"},
		Env: []string{
			"GITHUB_TOKEN=" + github.Token, "GITHUB_WEBHOOK_SECRET=" + github.Secret,
			"CALLBACK_SECRET=whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text())),
		},
		Config: runnerConfig + fmt.Sprintf(`[jobs.check]
command = "cat sum.txt"
ask = true
[callbacks]
secret = "env:CALLBACK_SECRET"
[github]
api_url = %q
token = "env:GITHUB_TOKEN"
webhook_secret = "env:GITHUB_WEBHOOK_SECRET"
trusted = ["sam"]`, github.URL),
	})
	set := w.Command("secrets", "set", vaultName)
	set.Stdin = strings.NewReader(vaultValue)
	must(t, set.Run())
	w.Up()

	r := &recorder{t: t, World: w}
	r.makeRecords(github)
	r.readEverything()
	r.Spooled = w.StartJob("touch started; until [ -e go ]; do sleep 0.1; done; echo " + spooledLine)
	rig.Eventually(t, "the job to start", func() bool { return exists(w.Workspace, "started") })
	w.Process.Kill()
	rig.WriteFiles(t, w.Workspace, map[string]string{"go": ""})
	rig.Eventually(t, "the job to end", func() bool { return exists(w.Data, "runner/spool/jobs", r.Spooled, "result.json") })

	answers, err := json.MarshalIndent(r.recording, "", " ")
	must(t, err)
	files := keep(t, w, r.Spooled)
	files["answers.json"] = string(answers) + "\n"
	checkHarmless(t, files, w.Token, w.ModelKey, github.Token, github.Secret)
	rig.WriteFiles(t, dir, files)
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func route(_ modeltest.Request, news rig.News) rig.Args {
	if strings.Contains(news.Text, "mend the sum") {
		return rig.Args{"action": "start", "task": "Mend the sum.", "text": "On it."}
	}
	return rig.Args{"action": "reply", "text": "Seen " + news.ID + "."}
}

func work(_ context.Context, req modeltest.Request) modeltest.Reply {
	switch news := req.Last().Text; {
	case len(req.Messages) == 1:
		return modeltest.Calls(
			modeltest.Call("write_file", rig.Args{"path": "sum.txt", "content": "1 + 1 = 2\n"}),
			modeltest.Call("start_check", rig.Args{"idempotency_key": "first"}),
		)
	case strings.Contains(news, "job_done"):
		return rig.Report("Mended.", rig.LastID(news, "job_"))
	}
	return rig.Wait
}

type recorder struct {
	t *testing.T
	*rig.World
	recording
}

// note makes a request and keeps it, with its answer's fields if it has any.
func (r *recorder) note(e exchange) map[string]any {
	e = e.ask(r.t, r.API)
	if e.Status >= 300 {
		r.t.Fatalf("%s: status %d: %v", e.Path, e.Status, e.Answer)
	}
	r.Exchanges = append(r.Exchanges, e)
	fields, _ := e.Answer.(map[string]any)
	return fields
}

func (r *recorder) makeRecords(github *githubtest.Server) {
	post := func(path string, body rig.Args) rig.Answer {
		answer, err := r.Try(http.MethodPost, path, body)
		if err != nil || answer.Status >= 300 {
			r.t.Fatalf("POST %s: %v %s", path, err, answer.Body)
		}
		return answer
	}
	question := r.note(exchange{Path: "/triggers", Key: "question", Body: rig.Args{
		"thread": "billing", "text": "Why did the café's payment fail? 支払い", "body": strings.Repeat("retrying the payment\n", 400),
	}})
	r.AwaitTrigger(question["thread_id"].(string), record.KindReply, "Seen")

	_, chat := r.Send("chat", "mend the sum")
	r.AwaitWorker(0, record.WorkerWaiting)
	post("/approvals/"+rig.List[struct{ ID string }](r.API, "/approvals")[0].ID+"/approve", rig.Args{})
	r.AwaitTrigger(chat, record.KindReport, "Mended.")

	number := github.Open(githubtest.Topic{Author: "sam", Title: "Sums", Branch: "sums", Head: strings.Repeat("a", 40)})
	github.Comment(githubtest.Comment{Number: number, Author: "stranger", Body: "@earshot hello"})
	github.Comment(githubtest.Comment{Number: number, Author: "sam", Body: "@earshot is this right?"})
	github.DeliverTo(r.URL + "/hooks/github")
	rig.Eventually(r.t, "the answer on GitHub", func() bool { return len(github.Comments()) == 3 })

	failing := exchange{Path: "/jobs", Key: "failing", Body: rig.Args{"command": "echo 'FAIL: TestSum'; exit 2"}}
	r.AwaitJob(failing.ask(r.t, r.API).Answer.(map[string]any)["job_id"].(string))
	r.note(failing)

	first := post("/notes", rig.Args{"text": "Deploy on Mondays.", "cites": []any{question["id"]}}).Field("id")
	post("/notes", rig.Args{"text": "Deploy on Tuesdays.", "replaces": first})
	post("/schedules", rig.Args{"thread": "yearly", "text": "Review the Notes.", "cron": "@yearly", "zone": "UTC"})
	r.MustRun("tokens", "create", "reader", "--scope", "read")

	mistake, thread := r.Send("mistake", "This was not meant to be sent.")
	r.AwaitTrigger(thread, record.KindReply, "Seen")
	r.MustRun("forget", mistake)
	r.Exchanges = append(r.Exchanges, exchange{Path: "/triggers/" + mistake, Status: http.StatusGone})
}

// pages reads a list two at a time, and once more from its last cursor.
func (r *recorder) pages(path, idField string) (ids []string) {
	for cursor := ""; ; {
		page := r.note(exchange{Path: path + "?limit=2&cursor=" + url.QueryEscape(cursor)})
		items, _ := page["items"].([]any)
		if len(items) == 0 {
			return ids
		}
		for _, item := range items {
			if fields := item.(map[string]any); fields["forgotten"] != true {
				ids = append(ids, fields[idField].(string))
			}
		}
		cursor = page["next_cursor"].(string)
	}
}

func (r *recorder) readEverything() {
	for _, thread := range r.pages("/threads", "id") {
		r.note(exchange{Path: "/threads/" + thread})
		for _, id := range r.pages("/threads/"+thread+"/triggers", "id") {
			r.note(exchange{Path: "/triggers/" + id})
			r.note(exchange{Path: "/triggers/" + id + "/body"})
		}
	}
	for _, id := range r.pages("/jobs", "job_id") {
		r.note(exchange{Path: "/jobs/" + id + "/result"})
		output := r.note(exchange{Path: "/jobs/" + id + "/output"})
		r.note(exchange{Path: "/jobs/" + id + "/output?cursor=" + output["next_cursor"].(string)})
	}
	for _, list := range []string{"/workers", "/notes", "/approvals", "/schedules"} {
		for _, id := range r.pages(list, "id") {
			r.note(exchange{Path: list + "/" + id})
		}
	}
	r.Exchanges = append(r.Exchanges, exchange{Path: "/tokens", Status: http.StatusOK, Answer: rig.Args{"items": []rig.Args{{"name": "reader"}}}})
	found := rig.List[rig.Args](r.API, "/threads/"+rig.List[record.Thread](r.API, "/threads")[0].ID+"/triggers")[0]["id"]
	r.Exchanges = append(r.Exchanges, exchange{Path: "/search?q=cafe", Status: http.StatusOK, Answer: rig.Args{"items": []rig.Args{{"id": found}}}})

	// What recall renders is worded for models, and may be worded anew.
	seen, _ := json.Marshal(r.Exchanges)
	queue, pattern := []string(nil), regexp.MustCompile(`\b(trg|thr|wkr|job|nte|stp|cal)_[a-z2-7]{12}\b`)
	for i := 0; ; i++ {
		for _, id := range pattern.FindAllString(string(seen), -1) {
			if !slices.Contains(queue, id) {
				queue = append(queue, id)
			}
		}
		if i == len(queue) {
			return
		}
		e := exchange{Path: "/recall/" + queue[i]}.ask(r.t, r.API)
		seen, _ = json.Marshal(e.Answer)
		r.Exchanges = append(r.Exchanges, exchange{Path: e.Path, Status: e.Status})
	}
}
