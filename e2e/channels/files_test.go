package channels

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/outbox"
	"earshot/internal/testenv"
)

// looking starts a Worker for everything, which has no more to do than be shown it.
var looking = rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Seen.") })

// awaitPictures waits for a Worker's request with just the pictures of these widths.
func awaitPictures(w *rig.World, widths ...int) (found modeltest.Request) {
	w.TB.Helper()
	rig.Eventually(w.TB, fmt.Sprint("a Worker to be shown the pictures ", widths), func() bool {
		for _, found = range w.Model.Requests() {
			var got []int
			for _, picture := range found.Last().Pictures {
				got = append(got, picture.Width)
			}
			if !found.HasTool("route") && slices.Equal(got, widths) {
				return true
			}
		}
		return false
	})
	if text := found.Text(); strings.Contains(text, "IHDR") || strings.Contains(text, "iVBOR") {
		w.TB.Errorf("a picture is in the prompt as text:\n%s", text)
	}
	return found
}

func awaitPhrase(w *rig.World, phrase string) {
	w.TB.Helper()
	rig.Eventually(w.TB, "a model to be told "+phrase, func() bool { return shown(w.Model.Requests(), phrase) })
}

func TestFilesThroughTheAPIAndAHook(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: looking, Env: []string{"HOOK=made-up-hook-token"}, Config: "[hooks.alerts]\ntoken = \"env:HOOK\""})
	message := func(data any) rig.Args {
		return rig.Args{"thread": "menu", "files": []rig.Args{{"name": "shot.png", "data": data}}}
	}
	post := func(status, width int) string {
		return w.Expect(status, http.MethodPost, "/triggers", message(testenv.PNG(width)), "Idempotency-Key", "one").Field("id")
	}
	if first := post(http.StatusAccepted, 41); post(http.StatusAccepted, 41) != first {
		t.Error("a repeat was stored anew")
	}
	post(http.StatusUnprocessableEntity, 42)
	if refusal := w.Expect(http.StatusUnprocessableEntity, http.MethodPost, "/triggers", message(strings.Repeat("not base64!", 999))).Body; len(refusal) > 2000 ||
		!bytes.Contains(refusal, []byte("base64")) {
		t.Errorf("the refusal is %.3000s", refusal)
	}
	awaitPictures(w, 41)

	worker := w.AwaitWorker(0, "done")
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"files": []rig.Args{{"data": testenv.PNG(43)}}})
	awaitPictures(w, 43)

	w.Expect(http.StatusOK, http.MethodPost, "/hooks/alerts", rig.Args{"graph": testenv.PNG(44)}, "Authorization", "made-up-hook-token")
	awaitPictures(w, 44)
}

func TestFilesThroughSendAndTheChat(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: looking})
	rig.WriteFiles(t, w.Home, map[string]string{
		"a,1.png": string(testenv.PNG(51)), "my shot.png": string(testenv.PNG(52)), "body.png": string(testenv.PNG(53)),
		"notes.txt": "NOTES", "false.png": "NOT A PICTURE", ".env": "PASSWORD=made-up\n",
	})
	at := func(name string) string { return filepath.Join(w.Home, name) }
	run := func(input string, args ...string) string {
		// The input is in the pipe before the command starts, as with a quick writer.
		pipe, writer, _ := os.Pipe()
		defer pipe.Close()
		_, _ = writer.WriteString(input)
		writer.Close()
		cmd := w.Command(args...)
		cmd.Stdin = pipe
		output, _ := cmd.CombinedOutput()
		return string(output)
	}
	run("", "send", "--attach", at("a,1.png"), "--attach", at("my shot.png"), "--body", at("body.png"), "compare")
	awaitPictures(w, 53, 51, 52)
	run(string(testenv.PNG(54)), "send")
	awaitPictures(w, 54)
	if runtime.GOOS == "linux" {
		run(string(testenv.PNG(55)), "send", "what is this?")
		awaitPictures(w, 55)
	}
	if said := run("", "send", "--attach", at(".env"), "look"); !strings.Contains(said, "a file for keys") {
		t.Errorf("send said %s", said)
	}

	said := run("/attach ~/.env\n/attach '"+at("a,1.png")+"' "+`see ~/my\ shot.png ~/notes.txt ~/false.png ~/.env`+"\n", "chat")
	if strings.Count(said, "Attached") != 2 || !strings.Contains(said, "Attached my shot.png") || !strings.Contains(said, "a file for keys") {
		t.Errorf("the chat said:\n%s", said)
	}
	awaitPictures(w, 51, 52)
}

func TestSlackIsAcknowledgedBeforeItsFilesAreIn(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t, "C1", "DSAM", "DEVE")
	w := rig.Start(t, withSlack(slack, looking, slacktest.BotToken))
	slack.WaitConnected()
	picture := func(width int) []slacktest.File {
		return []slacktest.File{slack.Upload("shot.png", testenv.PNG(width))}
	}

	slack.Say(slacktest.Message{Channel: "DEVE", User: "UEVE", Files: picture(60)})
	slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: "lunch", Files: picture(60)})
	release := slack.HoldFiles()
	slack.Say(slacktest.Message{Channel: "DSAM", User: "USAM", Files: picture(61)})
	slack.WaitUnacked(0)
	rig.Eventually(t, "the download to begin", func() bool { return slack.Downloads() > 0 })
	w.Process.Kill()
	release()
	slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: "<@" + slacktest.BotUser + "> missed", Files: picture(62)})
	w.Up()
	awaitPictures(w, 61)
	awaitPictures(w, 62)
	if n := slack.Downloads(); n != 3 {
		t.Errorf("there were %d downloads, want the one that was cut off and two more", n)
	}

	slack.DenyFiles()
	slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: "<@" + slacktest.BotUser + "> and this?", Files: picture(63)})
	awaitAlert(w, outbox.ChannelDown, "files:read")
	awaitPhrase(w, "files:read")
}

func TestPicturesInMail(t *testing.T) {
	t.Parallel()
	mail := mailtest.New(t, mailtest.Plain)
	w := rig.Start(t, withMail(t, mail, looking))
	mail.WaitIdle()
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "one@x", "Menu",
		"--b\n\nIt is cut off.\n--b\nContent-Type: image/png\nContent-Transfer-Encoding: base64\n\n"+
			base64.StdEncoding.EncodeToString(testenv.PNG(11))+"\n--b--", "Content-Type: multipart/mixed; boundary=b")))
	awaitPictures(w, 11)
}

func TestForgettingAFileTakesItOutOfItsMail(t *testing.T) {
	t.Parallel()
	mail := mailtest.New(t, mailtest.Plain)
	options := withMail(t, mail, looking)
	// A mail is private to its sender, and only the owner may forget.
	options.Config = strings.Replace(options.Config, "[people.sam]", "[people.sam]\nrole = \"owner\"", 1)
	w := rig.Start(t, options)
	mail.WaitIdle()
	mail.Deliver(mailtest.Sign(t, "team.example", mailtest.Compose("sam@team.example", "one@x", "Pay",
		"--b\n\nThe wrong list.\n--b\nContent-Type: text/csv\n\nname,salary\n"+strings.Repeat("sam,1234\n", 1000)+"--b--",
		"Content-Type: multipart/mixed; boundary=b")))
	id := rig.LastID(awaitPictures(w).Text(), "att_")
	letter := w.Expect(http.StatusOK, "GET", "/attachments/"+id, nil).Field("record_id")
	w.MustRun("forget", id)
	if left := w.MustRun("recall", letter); strings.Contains(left, "sam,1234") || !strings.Contains(left, "The wrong list.") {
		t.Errorf("the mail is now %.500s", left)
	}
}

func TestPicturesOnGitHub(t *testing.T) {
	f := newForge(t, looking, "")
	f.github.Open(githubtest.Topic{Author: "eve", Title: "Mine", Body: "@earshot ![](" + f.github.Upload("", testenv.PNG(70)) + ")"})
	f.github.Open(githubtest.Topic{Author: "sam", Title: "Cut off", Body: `@earshot <img src="` + f.github.Upload("", testenv.PNG(71)) + `">`})
	f.deliver()
	awaitPictures(f.World, 71)
	if asked := strings.Join(f.github.Requests(), "\n"); strings.Count(asked, "upload ") != 1 {
		t.Errorf("GitHub was asked:\n%s", asked)
	}
}
