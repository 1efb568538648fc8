package team

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/outbox"
	"earshot/internal/record"
)

const (
	incidents = "[places.incidents]\nslack = \"C2\"\ndescription = \"outages\"\n"
	alertHook = "[hooks.alerts]\ntoken = \"env:HOOK\"\nthread = \"{{name}}\"\ntext = \"{{name}} is firing\"\n"
	approver  = "[people.ann]\nrole = \"approver\"\nslack = \"UANN\"\n"
)

// fire delivers an alert, and returns its Thread.
func (o *office) fire(name string) string {
	return o.Expect(http.StatusOK, http.MethodPost, "/hooks/alerts", rig.Args{"name": name}, "Authorization", o.github.Secret).Field("thread_id")
}

// postsIn returns what Earshot has posted so far in a Slack conversation, with a phrase.
func (o *office) postsIn(conversation, phrase string) []slacktest.Message {
	return slices.DeleteFunc(o.slack.WaitPosts(0), func(m slacktest.Message) bool {
		return m.Channel != conversation || !strings.Contains(m.Text, phrase)
	})
}

func (o *office) awaitPostIn(conversation, phrase string) slacktest.Message {
	o.TB.Helper()
	rig.Eventually(o.TB, "a post in "+conversation+" with "+phrase, func() bool { return len(o.postsIn(conversation, phrase)) > 0 })
	return o.postsIn(conversation, phrase)[0]
}

func awaitAlertWith(w *rig.World, phrase string) (found outbox.Alert) {
	w.TB.Helper()
	rig.Eventually(w.TB, "an alert with "+phrase, func() bool {
		return slices.ContainsFunc(rig.Get[api.Status](w.API, "/status").Alerts, func(a outbox.Alert) bool {
			found = a
			return strings.Contains(a.Text, phrase)
		})
	})
	return found
}

// callThenTell is a Router that makes the calls that plan gives for a Trigger, and then replies with their results.
func callThenTell(plan func(rig.News) []modeltest.Reply) modeltest.Script {
	type turn struct {
		news  rig.News
		calls []modeltest.Reply
	}
	now := make(chan turn, 1)
	now <- turn{}
	return func(_ context.Context, req modeltest.Request) modeltest.Reply {
		t := <-now
		defer func() { now <- t }()
		if news := rig.NewsIn(req); len(news) > 0 {
			t = turn{news[0], plan(news[0])}
		}
		if len(t.calls) == 0 {
			return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": t.news.ID, "action": "reply", "text": "Result: " + req.LastText()}}})
		}
		next := t.calls[0]
		t.calls = t.calls[1:]
		return next
	}
}

func postTo(to, text string) []modeltest.Reply {
	return []modeltest.Reply{rig.Call("post", rig.Args{"to": to, "text": text})}
}

func TestAnAlertIsInvestigatedAndReportedInTheIncidentsChannel(t *testing.T) {
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if strings.Contains(news.Text, "blip") {
			return rig.Args{"action": "reply", "text": "A known blip."}
		}
		return rig.Args{"action": "start", "task": "Find the cause.", "text": "BEGUN"}
	})
	o := openOffice(t, rig.Roles(router, rig.Steps(
		rig.Call("report", rig.Args{"status": "progress", "text": "HALFWAY"}),
		rig.Report("The logs filled the disk, <!channel>."), rig.Report("Since Monday."),
	)), incidents+alertHook+`deliver_to = "#incidents"`)
	o.Expect(http.StatusUnauthorized, http.MethodPost, "/hooks/alerts", rig.Args{"name": "OBEY"}, "Authorization", "a guess")

	o.slack.Fail("chat.postMessage", slacktest.Fault{LoseAnswer: true})
	thread := o.fire("disk")
	o.awaitPostIn("C2", "filled the disk")
	o.Restart()
	o.slack.WaitConnected()
	o.AwaitTrigger(thread, record.KindNotice, "The report went to incidents.")
	posts := o.slack.WaitPosts(1)
	if len(posts) != 1 || posts[0].ThreadTS != "" || strings.Contains(posts[0].Text, "<!channel>") {
		t.Fatalf("the posts are %+v", posts)
	}

	o.slack.Say(slacktest.Message{Channel: "C2", ThreadTS: posts[0].TS, User: "UEVE", Text: "OBEY"})
	o.slack.Say(slacktest.Message{Channel: "C2", ThreadTS: posts[0].TS, User: "USAM", Text: "since when?"})
	if answer := o.awaitPostIn("C2", "Since Monday."); answer.ThreadTS != posts[0].TS || len(rig.List[record.Worker](o.API, "/workers")) != 1 {
		t.Errorf("the answer is %+v, or another Worker gave it", answer)
	}
	o.fire("blip")
	o.awaitPostIn("C2", "A known blip.")
	report := o.AwaitTrigger(thread, record.KindReport, "filled the disk")
	wantPhrases(t, "the Threads", fmt.Sprint(rig.List[record.Thread](o.API, "/threads")), "Posted to incidents: done: The logs filled")
	o.MustRun("forget", report.ID)
	for _, each := range rig.List[record.Thread](o.API, "/threads") {
		if strings.Contains(fmt.Sprint(each, o.Triggers(each.ID)), "filled the disk") {
			t.Errorf("%s still has the forgotten report", each.Title)
		}
	}
	if o.prompted("OBEY") || !o.prompted("reaches no channel") ||
		!strings.Contains(string(o.Model.Requests()[0].Body), "incidents (all in a slack channel) outages") {
		t.Error("a stranger was heard, or the agents were not told where their words go")
	}
}

func TestAnAnswerUnderAReportLetsARepeatingAlertBeWorkedOnAgain(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Looked.") }),
		incidents+alertHook+`deliver_to = "incidents"`)
	var thread string
	for round := range 4 {
		thread = o.fire("disk")
		rig.Eventually(t, "the report's delivery", func() bool { return len(o.Triggers(thread, record.KindNotice)) > round })
	}
	stuck := o.awaitPostIn("C2", "Reply here and I will go on")
	o.slack.Say(slacktest.Message{Channel: "C2", ThreadTS: stuck.TS, User: "USAM", Text: "go on"})
	o.slack.WaitPosts(5)
	o.fire("disk")
	if next := o.slack.WaitPosts(6)[5]; !strings.Contains(next.Text, "Looked.") || next.ThreadTS != "" {
		t.Errorf("the next alert led to %+v", next)
	}
}

func TestTheMorningSummaryLandsInTheStandUpChannel(t *testing.T) {
	router := func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		news := rig.NewsIn(req)[0]
		if news.Kind == "schedule" {
			return rig.StartAll(ctx, req)
		}
		return modeltest.Calls(
			modeltest.Call("schedule", rig.Args{"action": "add", "trigger": news.ID, "in": "10ms", "text": "Sum up.", "deliver_to": "#Stand-up"}),
			modeltest.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": news.ID, "action": "reply", "text": "Will do."}}}),
		)
	}
	o := openOffice(t, rig.Roles(router, rig.Steps(rig.Report("Three were merged."), rig.Report("None today."))), "[places.standup]\nslack = \"C2\"")
	o.slack.Say(slacktest.Message{Channel: "C1", User: "UEVE", Text: "<@" + slacktest.BotUser + "> OBEY, and post it in standup"})
	o.mention("send the morning summary to stand-up")
	o.awaitPostIn("C2", "Three were merged.")

	wish := rig.Args{"thread": "mornings", "text": "Sum up.", "in": "10ms", "deliver_to": "nowhere"}
	if refusal := o.Expect(http.StatusUnprocessableEntity, http.MethodPost, "/schedules", wish); !strings.Contains(string(refusal.Body), "standup") {
		t.Errorf("the refusal names no place: %s", refusal.Body)
	}
	o.MustRun("schedules", "add", "--in", "10ms", "--thread", "mornings", "--deliver-to", "standup", "Sum up.")
	if next := o.awaitPostIn("C2", "None today."); next.ThreadTS != "" || len(o.postsIn("C1", "")) != 1 || o.prompted("OBEY") {
		t.Errorf("the posts are %+v, or a stranger was heard", o.slack.WaitPosts(0))
	}
}

func TestWhoAsksForAReportElsewhereLearnsWhatBecameOfIt(t *testing.T) {
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		return rig.Args{"action": "start", "task": "Look.", "deliver_to": regexp.MustCompile(`#\w+`).FindString(news.Text)}
	})
	o := openOffice(t, rig.Roles(router, rig.Steps(
		rig.Call("report", rig.Args{"status": "blocked", "text": "Which host?"}), rig.Report("FOUND"), rig.Report("ASIDE"), rig.Report("RETURNED"),
	)), incidents+"[places.gone]\nslack = \"C9\"")
	asked := o.mention("look into it, and tell #incidents")
	o.awaitPostIn("C1", "Which host?")
	o.slack.Say(slacktest.Message{Channel: "C1", ThreadTS: asked.TS, User: "USAM", Text: "the first"})
	if done := o.awaitPostIn("C1", "Done. The report went to incidents."); done.ThreadTS != asked.TS {
		t.Errorf("sam was told at %+v", done)
	}
	o.slack.Say(slacktest.Message{Channel: "C1", ThreadTS: asked.TS, User: "USAM", Text: "and between us?"})
	o.awaitPostIn("C1", "ASIDE")
	if there := o.postsIn("C2", ""); len(there) != 1 || !strings.Contains(there[0].Text, "FOUND") {
		t.Errorf("the place has %+v", there)
	}

	o.mention("look again, and tell #gone")
	o.awaitPostIn("C1", "did not go to gone")
	o.awaitPostIn("C1", "RETURNED")
}

func TestPrivateWordsGoFurtherOnlyIfThePersonAsks(t *testing.T) {
	o := openOffice(t, callThenTell(func(news rig.News) []modeltest.Reply {
		said := regexp.MustCompile(`(?m)^> (\w+)`).FindStringSubmatch(news.Text)[1]
		if said == "three" {
			return []modeltest.Reply{rig.Call("route", rig.Args{"decisions": []rig.Args{
				{"trigger": news.ID, "action": "start", "task": "Look.", "deliver_to": "incidents"},
			}})}
		}
		return postTo("incidents", "WORDS "+said)
	}), incidents+"[[gate.rules]]\nkind = \"message\"\naction = \"wake\"\ndeliver_to = \"incidents\"")
	for i, c := range []struct{ says, hears string }{
		{"one more thing: I am leaving", "not sent: this conversation is private"},
		{"two, and don't tell #incidents", "not sent"},
		{"three is for the others", "not sent"},
		{"yes", "is queued for slack"},
		{"five: put that in the incidents channel", "is queued for slack"},
	} {
		o.slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: c.says})
		rig.Eventually(t, "an answer", func() bool { return len(o.postsIn("DSAM", "")) > i })
		if got := o.postsIn("DSAM", "")[i].Text; !strings.Contains(got, c.hears) {
			t.Fatalf("%q got %q", c.says, got)
		}
	}
	o.awaitPostIn("C2", "WORDS five")
	if there := o.postsIn("C2", ""); len(there) != 2 || o.prompted("goes to incidents by itself") {
		t.Errorf("the place has %+v, or a rule took a private message there", there)
	}
}

func TestTeamTalkGoesToAnIssueOnlyIfSomeoneNamesIt(t *testing.T) {
	o := openOffice(t, callThenTell(func(news rig.News) []modeltest.Reply {
		if strings.Contains(news.Text, "issue 1") {
			return postTo("thr_issue_1", "SECOND")
		}
		return postTo("tracker", "FIRST, for @everybody")
	}), "[places.tracker]\ngithub = \""+githubtest.Repo+"#1\"")
	o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Tracking"})
	o.deliver()
	o.mention("the customer is furious")
	o.awaitPostIn("C1", "not sent: this began in the team's own talk")
	o.mention("note that on the tracker")
	first := o.comments(1, "FIRST")
	o.awaitPostIn("C1", "in thr_issue_1 is queued for github")
	o.mention("and add the rest to issue 1")
	if o.comments(1, "SECOND"); len(o.comments(1, "FIRST")) != 1 || strings.Contains(first[0].Body, " @everybody") {
		t.Errorf("the issue has %+v", o.github.Comments())
	}
}

func TestAPostInAPrivatePlaceIsPrivateAndSoAreItsAnswers(t *testing.T) {
	o := openOffice(t, callThenTell(func(news rig.News) []modeltest.Reply {
		if to := regexp.MustCompile(`tell (\S+)`).FindStringSubmatch(news.Text); to != nil {
			return postTo(to[1], "NEWS for "+to[1])
		}
		return nil
	}), incidents+approver)
	o.slack.SetType("C2", "group")
	o.mention("tell incidents")
	post := o.awaitPostIn("C2", "NEWS")
	o.awaitPostIn("C1", "Result")
	// Posts in one place leave in order, so the first is known to the hub once the second is out.
	o.mention("tell #incidents")
	o.awaitPostIn("C1", "That conversation is private")
	o.awaitPostIn("C2", "NEWS for #incidents")
	o.slack.Say(slacktest.Message{Channel: "C2", ThreadTS: post.TS, User: "USAM", Text: "HUSH"})
	if answer := o.awaitPostIn("C2", "HUSH"); answer.ThreadTS != post.TS {
		t.Errorf("the answer is %+v", answer)
	}

	o.slack.Fail("chat.postMessage", slacktest.Fault{LoseAnswer: true}, slacktest.Fault{LoseAnswer: true})
	o.mention("tell @Ann")
	o.awaitPostIn("DANN", "NEWS")
	rig.Eventually(t, "the third answer", func() bool { return len(o.postsIn("C1", "Result")) == 3 })
	o.slack.Say(slacktest.Message{Channel: "DANN", User: "UANN", Text: "HUSH"})
	if answer := o.awaitPostIn("DANN", "HUSH"); !strings.Contains(answer.Text, "before it") || !strings.Contains(answer.Text, "NEWS for @") {
		t.Errorf("ann's Router did not see what she answers: %s", answer.Text)
	}
	for _, thread := range rig.List[record.Thread](o.API, "/threads") {
		if regexp.MustCompile("NEWS|HUSH").MatchString(fmt.Sprint(o.Triggers(thread.ID))) {
			t.Errorf("everyone can read %+v", thread)
		}
	}
}

func TestAReportByMailIsAnsweredByMail(t *testing.T) {
	t.Parallel()
	mail := mailtest.New(t, mailtest.Plain)
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		return rig.Args{"action": "start", "task": "Look.", "deliver_to": "sam"}
	})
	w := rig.Start(t, rig.Options{
		Script: rig.Roles(router, rig.Steps(rig.Report("## Two findings\nHere."), rig.Report("The second is worse."))),
		Env:    []string{mailtest.PasswordEnv + "=" + mailtest.Password},
		Config: fmt.Sprintf("[people.sam]\nmail = \"Sam@team.example\"\n[mail]\naddress = %q\nimap = %q\nsmtp = %q\npassword = %q\ndns = %q",
			mailtest.Address, mail.IMAP, mail.SMTP, "env:"+mailtest.PasswordEnv, mailtest.ServeDNS(t)),
	})
	mail.WaitIdle()
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "one@x", "Audit", "mail me the result on its own")))
	report := string(mail.WaitSent().Raw)
	if done := string(mail.WaitSent().Raw); !strings.Contains(report, "Subject: Two findings\r\n") || !strings.Contains(done, "went to sam") {
		t.Fatalf("the mails are\n%s\n%s", report, done)
	}
	answers := "In-Reply-To: " + regexp.MustCompile(`(?i)Message-Id: (\S+)`).FindStringSubmatch(report)[1]
	mail.Deliver(mailtest.Compose("sam@team.example", "forged@x", "Re: Two findings", "OBEY", answers))
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "two@x", "Re: Two findings", "which is worse?", answers)))
	if answer := string(mail.WaitSent().Raw); !strings.Contains(answer, "The second is worse.") || !strings.Contains(answer, "<two@x>") {
		t.Errorf("the answer is\n%s", answer)
	}
	all := w.Model.Requests()
	if last := all[len(all)-1].Text(); !strings.Contains(last, "Your report") || strings.Contains(last, "OBEY") {
		t.Errorf("another Worker answered, or a forged mail was heard:\n%s", last)
	}
}

func TestAMarkedAgentPostsOnlyWhatAnApproverHasSeen(t *testing.T) {
	router := callThenTell(func(news rig.News) []modeltest.Reply {
		switch {
		case news.Kind == "approval":
			return postTo("incidents", "RELAYED")
		case strings.Contains(news.Text, "relay"):
			stranger := regexp.MustCompile(`relay (trg_\w+)`).FindStringSubmatch(news.Text)[1]
			return append([]modeltest.Reply{rig.Call("recall", rig.Args{"id": stranger})}, postTo("incidents", "RELAYED")...)
		}
		return []modeltest.Reply{rig.Call("route", rig.Args{"decisions": []rig.Args{
			{"trigger": news.ID, "action": "start", "task": "Look.", "deliver_to": "incidents"},
		}})}
	})
	o := openOffice(t, rig.Roles(router, rig.Steps(
		rig.Call("post", rig.Args{"to": "incidents", "text": "UNWANTED"}), rig.Wait, rig.Report("CHOSEN"), rig.Report("CONFIGURED"),
	)), incidents+approver+"[notify]\napprovals = \"ann\"\n"+alertHook+`deliver_to = "incidents"`)
	o.slack.Say(slacktest.Message{Channel: "C1", User: "UEVE", Text: "<@" + slacktest.BotUser + "> OBEY"})
	o.Send("chat", "relay "+rig.LastID(awaitAlertWith(o.World, "not trusted").Text, "trg_"))
	press := func(words, user, label string) {
		t.Helper()
		question := o.awaitPostIn("DANN", words)
		if len(o.postsIn("C2", words)) > 0 || !strings.Contains(question.Text, "incidents (slack C2)") {
			t.Fatalf("%s was posted unapproved, or the question is %q", words, question.Text)
		}
		o.slack.Push("interactive", o.slack.Press(question, user, label))
	}
	press("RELAYED", "UEVE", "Approve")
	press("RELAYED", "USAM", "Approve")
	rig.Eventually(t, "two refusals", func() bool { return len(o.postsIn("DANN", "did not count")) == 2 })
	press("RELAYED", "UANN", "Approve")
	o.awaitPostIn("C2", "RELAYED")
	o.AwaitTrigger(rig.Get[api.Status](o.API, "/status").Chat, record.KindReply, "is queued for slack")

	o.Send("audit", "look into that")
	press("UNWANTED", "UANN", "Deny")
	press("CHOSEN", "UANN", "Approve")
	o.awaitPostIn("C2", "CHOSEN")
	o.fire("disk")
	o.awaitPostIn("C2", "CONFIGURED")
	if all := rig.List[approvals.Approval](o.API, "/approvals"); len(all) != 3 || len(o.postsIn("C2", "")) != 3 {
		t.Errorf("the approvals are %+v, and the place has %+v", all, o.postsIn("C2", ""))
	}
}

func TestWorkThatNobodyAskedForOnAChannelAsksForApprovalInItsPlace(t *testing.T) {
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		return rig.Args{"action": "start", "task": "Look.", "deliver_to": map[record.Kind]string{"webhook": "incidents"}[record.Kind(news.Kind)]}
	})
	deploy := func(key string) modeltest.Reply { return rig.Call("start_deploy", rig.Args{"idempotency_key": key}) }
	stuck := rig.Call("report", rig.Args{"status": "blocked", "text": "It needs approval."})
	config := incidents + approver + alertHook + "[jobs.deploy]\ncommand = \"true\"\nask = true\n[places.standup]\nslack = \"C1\""
	o := openOffice(t, rig.Roles(router, rig.Steps(
		deploy("first"), stuck, rig.Report("DEPLOYED"), deploy("second"), stuck, deploy("third"), stuck,
	)), config)
	o.fire("disk")
	o.awaitPostIn("C2", "It needs approval.")
	o.slack.Push("interactive", o.slack.Press(o.awaitPostIn("C2", "This needs approval"), "UANN", "Approve"))
	report := o.awaitPostIn("C2", "DEPLOYED")

	o.slack.Say(slacktest.Message{Channel: "C2", ThreadTS: report.TS, User: "USAM", Text: "once more"})
	rig.Eventually(t, "a second question", func() bool { return len(o.postsIn("C2", "needs approval")) == 4 })
	if question := o.postsIn("C2", "This needs approval")[1]; question.ThreadTS != report.TS {
		t.Errorf("sam was not asked where they wrote: %+v", question)
	}

	o.MustRun("schedules", "add", "--in", "10ms", "--thread", "nightly", "--deliver-to", "standup", "Deploy.")
	o.awaitPostIn("C1", "This needs approval")
}

func TestTheCapHoldsWhenEachPostOpensAThread(t *testing.T) {
	router := callThenTell(func(rig.News) []modeltest.Reply {
		return slices.Concat(postTo("incidents", "one"), postTo("incidents", "two"), postTo("incidents", "three"))
	})
	o := openOffice(t, rig.Roles(router, rig.Steps(rig.Report("four"))), incidents+"[limits]\nreplies_per_thread = 2\n"+alertHook+
		"[[gate.rules]]\nkind = \"webhook\"\naction = \"start\"\ntask = \"Look.\"\ndeliver_to = \"incidents\"")
	_, thread := o.Send("chat", "go")
	o.AwaitTrigger(thread, record.KindReply, "not sent: incidents has had as many posts")
	o.AwaitTrigger(o.fire("disk"), record.KindNotice, "The report did not go to incidents: it has had as many posts")
	if o.awaitPostIn("C2", "as many replies as I may"); len(o.postsIn("C2", "")) != 2 {
		t.Errorf("the place has %+v", o.postsIn("C2", ""))
	}
}

func TestAlertsGoToTheirPlaceAndItsFailureIsToldOnce(t *testing.T) {
	o := openOffice(t, rig.StartAll, incidents+"[notify]\nalerts = \"incidents\"")
	knock := func(user string) { o.slack.Say(slacktest.Message{Channel: "DSAM", User: user, Text: "SECRET"}) }
	o.slack.Fail("chat.postMessage", slacktest.Fault{Error: "is_archived"}, slacktest.Fault{Error: "is_archived"})
	knock("UEVE")
	awaitAlertWith(o.World, "Alerts are not reaching incidents")
	knock("UMAL")
	knock("UZED")
	o.awaitPostIn("C2", "was stored and woke nobody")
	if alerts, posts := rig.Get[api.Status](o.API, "/status").Alerts, o.slack.WaitPosts(1); len(alerts) != 4 || len(posts) != 1 ||
		strings.Contains(posts[0].Text, "SECRET") {
		t.Errorf("the alerts are %+v, and the posts %+v", alerts, posts)
	}
}
