package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/memory/list"
	"earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// A teamQuestion is one that the Router must answer within three look-ups.
type teamQuestion struct {
	text string
	// lookUp is the Router's first call. It has only the question as it was shown.
	lookUp func(shown string) modeltest.Reply
	// want must all be in the answer, and unwanted must not.
	want, unwanted []string
}

const maxLookUps = 3

var (
	nextCall  = regexp.MustCompile(`(?m)^… .*: (list) (\{.*\})$`)
	foundLine = regexp.MustCompile(`(?m)^- \w{3}_.*$`)
)

// answering plays a Router that knows nothing but the request. It looks up a question, makes the calls that the results name
// for the rest while it has look-ups left, and replies with the lines that it was shown.
func answering(questions *[]teamQuestion, otherwise modeltest.Script) modeltest.Script {
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		text := req.Text()
		news := text[max(strings.LastIndex(text, "# New\n"), 0):]
		i := slices.IndexFunc(*questions, func(q teamQuestion) bool { return strings.Contains(news, "\n> "+q.text) })
		if i < 0 {
			return otherwise(ctx, req)
		}
		made := len(regexp.MustCompile(`(?m)^(list|search|recall) \{`).FindAllString(news, -1))
		if made == 0 {
			return (*questions)[i].lookUp(news)
		}
		if rest := nextCall.FindAllStringSubmatch(news, -1); made < maxLookUps && made <= len(rest) {
			return modeltest.Calls(modeltest.Call(rest[made-1][1], rest[made-1][2]))
		}
		answer := "On " + (*questions)[i].text + "\n" + strings.Join(foundLine.FindAllString(news, -1), "\n")
		reply := rig.Args{"trigger": capture(`(trg_\w+) message`, news), "action": "reply", "text": answer}
		return rig.Call("route", rig.Args{"decisions": []rig.Args{reply}})
	}
}

// A history is a team's months, told through the binary and then moved into the past.
type history struct {
	*rig.World
	t       *testing.T
	github  *githubtest.Server
	deliver func()
	db      *store.DB
}

// moveTo gives a time to all that has happened since the last move.
func (h history) moveTo(at time.Time) {
	rig.Eventually(h.t, "the Router to catch up", func() bool { return rig.Get[struct{ Waiting int }](h.API, "/status").Waiting == 0 })
	for _, query := range []string{
		`UPDATE triggers SET created = $1 + created WHERE created > now_ms() - 3600000`,
		`UPDATE threads SET updated = $1 + updated WHERE updated > now_ms() - 3600000`,
		`UPDATE workers SET created = $1 + created, updated = $1 + updated WHERE updated > now_ms() - 3600000`,
	} {
		storetest.Exec(h.t, h.db, query, time.Until(at).Milliseconds())
	}
}

// open opens a pull request, and returns its number and its Thread.
func (h history) open(title string) (int, string) {
	number := h.github.Open(githubtest.Topic{Author: "sam", Title: title, Branch: commitOf(title)[:8], Head: commitOf(title)})
	h.deliver()
	return number, fmt.Sprint("thr_pr_", number)
}

func commitOf(title string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(title)))[:40] }

// work has a Worker end in a state, and returns the IDs of the request, the Worker and its report.
func (h history) work(topic, task string, state record.WorkerState) (asked, worker, report string) {
	n := len(rig.List[record.Worker](h.API, "/workers"))
	asked, _ = h.Send(topic, task)
	w := h.AwaitWorker(n, state)
	return asked, w.ID, w.Report.ID
}

func TestATeamsQuestionsTakeThreeLookUps(t *testing.T) {
	t.Parallel()
	noise := recalltest.Must(strconv.Atoi(cmp.Or(os.Getenv("EARSHOT_TEST_TRIGGERS"), "6000")))
	var questions []teamQuestion
	triage := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if task := capture(`> (Please .*)`, news.Text); task != "" {
			return rig.Args{"action": "start", "task": task}
		}
		return rig.Args{"action": "ignore"}
	})
	w, github, deliver := withGitHub(t, rig.Options{Script: rig.Roles(answering(&questions, triage),
		func(_ context.Context, req modeltest.Request) modeltest.Reply {
			if strings.Contains(req.Text(), "Please move") {
				return rig.Call("report", rig.Args{"status": "blocked", "text": "Which region?"})
			}
			return rig.Report("The changelog is fine.")
		})})
	h := history{w, t, github, deliver, storetest.OpenAt(t, w.Database)}
	today := time.Now().UTC().Truncate(24 * time.Hour)
	yesterday := today.AddDate(0, 0, -1)

	// Months ago: more pull requests than an opening shows, an issue, and a question that nobody has answered.
	var open []string
	for i := range 20 {
		_, id := h.open(fmt.Sprint("Split module ", i))
		open = append(open, id)
	}
	open = append(open, fmt.Sprint("thr_issue_", github.Open(githubtest.Topic{Author: "sam", Title: "Refunds are slow"})))
	long, longMerged := h.open("Rename the ledger")
	github.Merge("sam", long)
	deliver()
	_, blocked, _ := h.work("database", "Please move the database.", record.WorkerBlocked)
	h.moveTo(today.AddDate(0, -4, 0))

	_, reason := h.open("Survive a dropped connection")
	w.Send(reason, "Any reason for the retries in the client?")
	why, _ := w.Send(reason, "The gateway hangs up on idle connections after 30 s, so we add three.")
	open = append(open, reason)
	h.moveTo(today.AddDate(0, -3, 0))

	// Yesterday: two merges, a pull request that was dropped, CI that fails on another, and a task.
	first, merged1 := h.open("Add retries")
	second, merged2 := h.open("Cache the rates")
	third, dropped := h.open("Try another queue")
	_, red := h.open("Upgrade the driver")
	github.Merge("sam", first)
	github.Merge("sam", second)
	github.Close("sam", third)
	github.Run(githubtest.Run{Actor: "sam", Branch: commitOf("Upgrade the driver")[:8], Commit: commitOf("Upgrade the driver"),
		Jobs: []githubtest.Job{{Name: "test", Failed: true, Log: "--- FAIL: TestCharge\n"}}})
	deliver()
	asked, done, report := h.work("changelog", "Please check the changelog.", record.WorkerDone)
	h.moveTo(yesterday.Add(9 * time.Hour))

	const ofYesterday = 3000
	recalltest.Noise(t, h.db, 0, noise-ofYesterday, today.AddDate(0, -6, 0), yesterday)
	recalltest.Noise(t, h.db, noise-ofYesterday, ofYesterday, yesterday, today)

	lastOf := func(threadID string, kind record.Kind) string {
		all := w.Triggers(threadID, kind)
		return all[len(all)-1].ID
	}
	questions = []teamQuestion{{
		text: "What happened yesterday?",
		lookUp: func(shown string) modeltest.Reply {
			// The Router has no clock but the time of the question.
			day, _ := time.Parse(time.DateOnly, capture(`, \w{3} ([\d-]{10}) [\d:]{5} UTC`, shown))
			date := day.AddDate(0, 0, -1).Format(time.DateOnly)
			return rig.Call("list", rig.Args{"what": "digest", "since": date, "until": date})
		},
		want: []string{
			lastOf(merged1, "pr_merged"), lastOf(merged2, "pr_merged"), lastOf(dropped, "pr_closed"), lastOf(red, "pr_opened"),
			lastOf(red, record.KindCIFailed), asked, report,
		},
		unwanted: []string{longMerged, "coverage[bot]"},
	}, {
		text:     "What is still open?",
		lookUp:   func(string) modeltest.Reply { return rig.Call("list", rig.Args{"what": "digest", "state": "open"}) },
		want:     append(open, red, blocked, "Which region?"),
		unwanted: []string{merged1, merged2, longMerged, dropped, done, "thr_noise"},
	}, {
		text: "Why did we add retries?",
		lookUp: func(shown string) modeltest.Reply {
			return rig.Call("search", rig.Args{"query": capture(`> (Why.*)`, shown)})
		},
		want: []string{why, "hangs up on idle connections", lastOf(merged1, "pr_opened")},
	}}
	// Rows that are stored in bulk make no events.
	w.MustRun("search", "--rebuild")
	rig.Eventually(t, "the index", func() bool { return !rig.Get[search.IndexStatus](w.API, "/search/status").Rebuilding })
	for _, q := range questions {
		before := len(w.Model.Requests())
		_, chat := w.Send("chat", q.text)
		answer := w.AwaitTrigger(chat, record.KindReply, "On "+q.text).Text
		if lookUps := len(w.Model.Requests()) - before - 1; lookUps > maxLookUps {
			t.Errorf("%q took %d look-ups", q.text, lookUps)
		}
		for _, phrase := range slices.Concat(q.want, q.unwanted) {
			if has := regexp.MustCompile(regexp.QuoteMeta(phrase) + `(\D|$)`).MatchString(answer); has != slices.Contains(q.want, phrase) {
				t.Errorf("the answer to %q has %s: %t\n%s", q.text, phrase, has, answer)
			}
		}
	}

	calls := len(w.Model.Requests())
	digest := w.MustRun("digest", "--since", yesterday.Format(time.DateOnly), "--until", today.Format(time.DateOnly), "--limit", "15")
	rest := w.MustRun(strings.Fields(capture(`… 8 more: earshot (.*)`, digest))...)
	for _, id := range slices.Concat(questions[0].want, questions[1].want) {
		if !strings.Contains(digest+rest, id) {
			t.Errorf("earshot digest lacks %s:\n%s%s", id, digest, rest)
		}
	}
	var passes list.Listing
	if err := json.Unmarshal([]byte(w.MustRun("list", "--kind", "ci_passed", "--json")), &passes); err != nil || passes.Total != noise/100*44 {
		t.Errorf("earshot list counts %+v, %v", passes.Tally, err)
	}
	if len(w.Model.Requests()) != calls {
		t.Error("a command called a model")
	}
}
