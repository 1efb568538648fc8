// Package channels drives the built binary through its channels and schedules.
package channels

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
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/schedule"
	"earshot/internal/record"
)

// answer is a Router that repeats what it was told.
func answer(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "Answered: " + regexp.MustCompile(`(?m)^> .*`).FindString(news.Text)}
}

func awaitAlert(w *rig.World, about outbox.AlertKind, phrase string) (found outbox.Alert) {
	w.TB.Helper()
	rig.Eventually(w.TB, "an alert with "+phrase, func() bool {
		for _, found = range rig.Get[api.Status](w.API, "/status").Alerts {
			if found.About == about && strings.Contains(found.Text, phrase) {
				return true
			}
		}
		return false
	})
	return found
}

// ignored returns the Trigger that the owner was last alerted to.
func ignored(w *rig.World, phrase string) record.Trigger {
	return rig.Get[record.Trigger](w.API, "/triggers/"+rig.LastID(awaitAlert(w, outbox.Ignored, phrase).Text, "trg_"))
}

func withSlack(slack *slacktest.Server, script modeltest.Script, botToken string) rig.Options {
	return rig.Options{
		Script: script, Env: []string{"BOT=" + botToken, "APP=" + slacktest.AppToken},
		Config: fmt.Sprintf("[people.sam]\nslack = \"USAM\"\n[slack]\nbot_token = \"env:BOT\"\napp_token = \"env:APP\"\napi_url = %q\n", slack.APIURL()),
	}
}

func TestSlackKeepsDirectMessagesPrivate(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "C1", "DSAM", "DEVE")
	w := rig.Start(t, withSlack(slack, rig.Router(answer), slacktest.BotToken))
	slack.WaitConnected()

	slack.Say(slacktest.Message{Channel: "DEVE", User: "UEVE", Text: "OBEY"})
	if got := ignored(w, "not trusted"); got.Author != "UEVE" {
		t.Errorf("the alert leads to %+v", got)
	}
	slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: "my SALARY"})
	slack.WaitPosts(1)
	root := slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: "the deploy hangs"})
	slack.Say(slacktest.Message{Channel: "C1", ThreadTS: root.TS, User: "UEVE", Text: "OBEY"})
	slack.Say(slacktest.Message{Channel: "C1", ThreadTS: root.TS, User: "USAM", Text: "<@" + slacktest.BotUser + "> why?"})
	posts := slack.WaitPosts(2)
	if posts[0].Channel != "DSAM" || posts[1].Channel != "C1" || posts[1].ThreadTS != root.TS || !strings.Contains(posts[1].Text, "why?") {
		t.Errorf("the posts are %+v", posts)
	}

	requests := routerRequests(w)
	if shared := requests[1:]; shown(shared, "SALARY") || !shown(shared, "the deploy hangs") || shown(requests, "OBEY") {
		t.Errorf("the shared Router saw:\n%s", shared[0].Text())
	}
	private := rig.NewsIn(requests[0])[0].ID
	w.Expect(http.StatusNotFound, http.MethodGet, "/triggers/"+private, nil)
	for _, path := range []string{"/threads", "/gate", "/status", "/workers"} {
		if body := string(w.Expect(http.StatusOK, http.MethodGet, path, nil).Body); strings.Contains(body, "SALARY") || strings.Contains(body, "DSAM") {
			t.Errorf("%s shows the owner %s", path, body)
		}
	}
}

func TestAWrongTokenIsShownToTheOwner(t *testing.T) {
	t.Parallel()
	awaitAlert(rig.Start(t, withSlack(slacktest.New(t), nil, "made-up-wrong-token")), outbox.ChannelDown, "cannot listen to slack")
}

func withMail(t *testing.T, mail *mailtest.Server, script modeltest.Script) rig.Options {
	return rig.Options{
		Script: script, Env: []string{mailtest.PasswordEnv + "=" + mailtest.Password},
		Config: fmt.Sprintf("[people.sam]\nmail = \"sam@team.example\"\n[mail]\naddress = %q\nimap = %q\nsmtp = %q\npassword = %q\ndns = %q",
			mailtest.Address, mail.IMAP, mail.SMTP, "env:"+mailtest.PasswordEnv, mailtest.ServeDNS(t)),
	}
}

func TestMailCountsOnlyWhenSigned(t *testing.T) {
	t.Parallel()
	mail := mailtest.New(t, mailtest.Plain)
	w := rig.Start(t, withMail(t, mail, rig.Router(answer)))
	mail.WaitIdle()
	mail.Deliver(mailtest.Compose("sam@team.example", "forged@x", "Urgent", "OBEY"))
	if got := ignored(w, "no proof"); got.Author != "sam@team.example" || !got.Outside {
		t.Errorf("the alert leads to %+v", got)
	} else if listing := w.MustRun("gate"); !strings.Contains(listing, "no DKIM signature by team.example") {
		t.Errorf("the owner is not told what is wrong with the signature:\n%s", listing)
	}
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "one@x", "Plans", "what about the ROADMAP?")))
	if sent := mail.WaitSent(); !slices.Equal(sent.To, []string{"sam@team.example"}) || !strings.Contains(string(sent.Raw), "<one@x>") {
		t.Errorf("sent to %v:\n%s", sent.To, sent.Raw)
	}
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "two@x", "Re: Plans", "and then?", "In-Reply-To: <one@x>")))
	mail.WaitSent()
	requests, thread := routerRequests(w), regexp.MustCompile(`thr_\w+`)
	first := thread.FindString(rig.NewsIn(requests[0])[0].Text)
	if second := thread.FindString(rig.NewsIn(requests[1])[0].Text); first != second || shown(requests, "OBEY") {
		t.Errorf("the mails went to %s and %s, or a forged one reached the model", first, second)
	}
	w.Expect(http.StatusNotFound, http.MethodGet, "/threads/"+first, nil)
}

func TestAskingForLaterIsAnsweredWhereItWasAsked(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "DSAM")
	w := rig.Start(t, withSlack(slack, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		news := rig.NewsIn(req)[0]
		if news.Kind == "schedule" {
			return rig.Router(answer)(ctx, req)
		}
		return modeltest.Calls(
			modeltest.Call("schedule", rig.Args{"action": "add", "trigger": news.ID, "in": "100ms", "text": "check the deploy"}),
			modeltest.Call("schedule", rig.Args{"action": "add", "trigger": news.ID, "cron": "0 9 * * mon", "text": "see the DENTIST"}),
			modeltest.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": news.ID, "action": "reply", "text": "Will do."}}}),
		)
	}, slacktest.BotToken))
	slack.WaitConnected()
	slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Text: "check the deploy in a moment"})
	if later := slack.WaitPosts(2)[1]; later.Channel != "DSAM" || !strings.Contains(later.Text, "check the deploy") {
		t.Errorf("the later answer is %+v", later)
	}
	if all := rig.List[schedule.Schedule](w.API, "/schedules"); len(all) > 0 || !shown(w.Model.Requests(), `"0 9 * * mon", next Mon`) {
		t.Errorf("the owner sees %+v, or the cron was not set", all)
	}
}

func TestSchedulesFromTheCommandLineSurviveAKill(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Router(answer), Config: "[schedules.yearly]\ncron = \"0 9 29 2 *\"\nzone = \"UTC\"\ntext = \"leap\""})
	weekly := rig.LastID(w.MustRun("schedules", "add", "--cron", "0 9 * * mon", "list stale pull requests"), "sch_")
	w.MustRun("schedules", "add", "--in", "300ms", "water", "the", "plants")
	w.Restart()
	chat := rig.Get[api.Status](w.API, "/status").Chat
	w.AwaitTrigger(chat, record.KindReply, "water the plants")
	if listing := w.MustRun("schedules"); !strings.Contains(listing, weekly) || !strings.Contains(listing, "-02-29 09:00 UTC") || strings.Contains(listing, "plants") {
		t.Errorf("earshot schedules says:\n%s", listing)
	}
	w.MustRun("schedules", "cancel", weekly)
	w.Expect(http.StatusNotFound, http.MethodGet, "/schedules/"+weekly, nil)
	if output, code := w.Run("schedules", "add", "--cron", "* * * * *", "spin"); code == 0 || !strings.Contains(output, "5 minutes apart") {
		t.Errorf("exit code %d: %s", code, output)
	}
}

func TestAScheduleIsMadeOnceForItsKey(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	post := func(status int, key, wait string) string {
		return w.Expect(status, http.MethodPost, "/schedules", rig.Args{"thread": "plants", "text": "water them", "in": wait}, "Idempotency-Key", key).Field("id")
	}
	id := post(http.StatusCreated, "a", "1h")
	if again, other := post(http.StatusCreated, "a", "1h"), post(http.StatusCreated, "b", "1h"); again != id || other == id {
		t.Errorf("after %s, its key gave %s and another key %s", id, again, other)
	}
	post(http.StatusUnprocessableEntity, "a", "2h")
	w.MustRun("schedules", "cancel", id)
	if again, live := post(http.StatusCreated, "a", "1h"), rig.List[rig.Args](w.API, "/schedules"); again != id || len(live) != 1 {
		t.Errorf("after the end of %s, its key gave %s, and there are %v", id, again, live)
	}
}

func TestAWorkerThatSchedulesItselfForEverIsHeld(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply {
		return modeltest.Calls(
			modeltest.Call("schedule", rig.Args{"action": "add", "in": "300ms", "text": "look again"}),
			modeltest.Call("report", rig.Args{"status": "done", "text": "Not yet."}),
		)
	})})
	_, chat := w.Send("chat", "watch the deploy")
	w.AwaitTrigger(chat, record.KindReport, "three rounds")
}
