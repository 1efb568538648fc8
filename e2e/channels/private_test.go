package channels

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// searcher starts a Worker for each message, which reports what a search for "merger" finds.
var searcher = rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
	if len(req.Messages) == 1 {
		return rig.Call("search", rig.Args{"query": "merger"})
	}
	return rig.Report("Found: " + req.LastText())
})

const hail = "<@" + slacktest.BotUser + "> "

func twoMembers(slack *slacktest.Server) rig.Options {
	options := withSlack(slack, searcher, slacktest.BotToken)
	options.Config += "[people.ann]\nrole = \"owner\"\nslack = \"UANN\"\n"
	return options
}

// expectHidden asks in the public channel C1, and looks through all that the owner can list.
func expectHidden(t *testing.T, w *rig.World, slack *slacktest.Server, posted int) {
	t.Helper()
	before := len(w.Model.Requests())
	slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: hail + "look it up"})
	if post := slack.WaitPosts(posted + 1)[posted]; post.Channel != "C1" || !strings.Contains(post.Text, "Nothing matches") {
		t.Errorf("in public it says %+v", post)
	}
	if shown(w.Model.Requests()[before:], "FRIDAY") {
		t.Error("an agent outside the channel was shown its talk")
	}
	paths := []string{"/threads", "/workers", "/jobs", "/gate", "/status", "/notes", "/search?q=merger"}
	for _, id := range regexp.MustCompile(`(trg|thr|wkr|stp)_[a-z2-7]{12}`).FindAllString(allText(w.Model.Requests()), -1) {
		paths = append(paths, "/recall/"+id)
	}
	for _, path := range paths {
		if answer, err := w.Try(http.MethodGet, path, nil); err != nil || strings.Contains(string(answer.Body), "FRIDAY") {
			t.Errorf("%s shows the owner %s (%v)", path, answer.Body, err)
		}
	}
	if workers := rig.List[record.Worker](w.API, "/workers"); len(workers) != 1 {
		t.Errorf("the owner sees %+v", workers)
	}
}

func allText(requests []modeltest.Request) (text string) {
	for _, req := range requests {
		text += req.Text()
	}
	return text
}

func TestAPrivateChannelIsKnownToItsOwnWorkAlone(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "C1", "C2")
	slack.SetType("C2", "group")
	w := rig.Start(t, twoMembers(slack))
	slack.WaitConnected()
	slack.Say(slacktest.Message{Channel: "C2", User: "USAM", Text: "The merger closes on FRIDAY."})
	asked := slack.Say(slacktest.Message{Channel: "C2", User: "UANN", Text: hail + "when?"})
	if post := slack.WaitPosts(1)[0]; post.Channel != "C2" || post.ThreadTS != asked.TS || !strings.Contains(post.Text, "FRIDAY") {
		t.Errorf("in the channel it says %+v", post)
	}
	expectHidden(t, w, slack, 1)
}

func TestAChannelThatTurnsOutPrivateTakesItsPastWithIt(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "C1", "C2")
	w := rig.Start(t, twoMembers(slack))
	slack.WaitConnected()
	asked := slack.Say(slacktest.Message{Channel: "C2", User: "USAM", Text: hail + "the merger closes on FRIDAY"})
	slack.WaitPosts(1)
	step := rig.Get[struct{ Decisions []record.Decision }](w.API, "/triggers/"+w.AwaitWorker(0, record.WorkerDone).Report.Cites[0]).Decisions[0].Step

	slack.SetType("C2", "group")
	slack.Say(slacktest.Message{Channel: "C2", ThreadTS: asked.TS, User: "UANN", Text: "and now?"})
	if post := slack.WaitPosts(2)[1]; post.Channel != "C2" || post.ThreadTS != asked.TS {
		t.Errorf("its Worker goes on with %+v", post)
	}
	w.Expect(http.StatusNotFound, http.MethodGet, "/recall/"+step, nil)
	expectHidden(t, w, slack, 2)
}
