package terminal

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/creack/pty"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// hostile would retitle the window and fill the clipboard, if it reached a terminal.
const hostile = "\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x07"

var router = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	switch {
	case strings.Contains(news.Text, "please"):
		return rig.Args{"action": "start", "task": "Do as asked.", "text": "Begun."}
	case strings.Contains(news.Text, "thanks"):
		return rig.Args{"action": "ignore"}
	}
	return rig.Args{"action": "reply", "text": "Heard" + hostile + " " + strings.Split(news.Text, "\n> ")[1]}
})

func addsAFile() modeltest.Script {
	return rig.Roles(router, rig.Steps(rig.Call("write_file", rig.Args{"path": "new.txt", "content": "\thello" + hostile + "\r\n"}), rig.Report("Added a file.")))
}

func TestChatOnATerminal(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: addsAFile()})
	_, thread := w.Send("chat", "earlier")
	w.AwaitTrigger(thread, record.KindReply, "earlier")
	s := sit(t, w.Command("chat"))
	s.ready()
	s.sees("� earlier")

	job := w.StartJob("echo halfway there; sleep 600")
	w.AwaitOutput(job, "halfway")
	s.sees(job, "halfway there")

	s.types("\x1b[200~first line\r\tsecond line\x1b[201~\r")
	if pasted := w.AwaitTrigger(thread, record.KindMessage, "first line"); pasted.Text != "first line\n\tsecond line" {
		t.Errorf("the paste arrived as %q", pasted.Text)
	}
	if err := pty.Setsize(s.pty, &pty.Winsize{Rows: 12, Cols: 70}); err != nil {
		t.Fatal(err)
	}
	s.types("/stop\r")
	if ended := w.AwaitJob(job); ended.Reason != record.ReasonCancelled {
		t.Errorf("the job ended as %+v", ended)
	}

	_, elsewhere := w.Send("docs", "please add a file")
	s.sees("reports: done", "in "+elsewhere, "Added a file.")
	s.types("/diff\r")
	s.sees("+++ b/new.txt")
	s.types("/apply\r")
	s.sees("Applied earshot/")
	contains(t, w.ReadFile("new.txt"), "hello")
	s.types("/recall " + job + "\r/nonsense\r/status\r")
	s.sees("> halfway there", "not a command", "nothing needs you")
	s.types("/quit\r")
	s.exits(0)
	if raw := s.raw(); strings.Contains(raw, "\x1b]0;owned") || strings.Contains(raw, "\x1b]52;") || strings.Contains(raw, "\x1b[?1049h") {
		t.Error("a model's text drove the terminal, or the chat left the terminal's own scrollback")
	}
}

func TestChatApprovesAHeldJob(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{
		Config: "[jobs.deploy]\ncommand = 'echo shipped'\nask = true",
		Script: rig.Roles(router, rig.Steps(rig.Call("start_deploy", rig.Args{"idempotency_key": "once"}))),
	})
	s := sit(t, w.Command("chat"))
	s.ready()
	s.types("please deploy\r")
	s.sees("/approve or /deny apr_")
	contains(t, w.MustRun("status"), "Needs you", "echo shipped", "earshot approve apr_")
	s.types("/approve\r")
	s.sees("Approved apr_", "done: shipped")
}

func TestChatOutlastsARestartAndHeedsNoColor(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: addsAFile()})
	s := sit(t, w.Command("chat", "--thread", "ideas"), "NO_COLOR=1")
	s.ready()
	address := strings.TrimPrefix(w.URL, "http://")
	w.Process.Kill()
	s.sees("reconnecting")
	s.types("one\rtwo\r")
	w.Up("--listen", address)
	s.sees("� one", "� two")
	thread := rig.List[record.Thread](w.API, "/threads")[0]
	if sent := w.Triggers(thread.ID, record.KindMessage); len(sent) != 2 || sent[0].Text != "one" || thread.Title != "ideas" {
		t.Errorf("%q has %+v", thread.Title, sent)
	}
	s.types("\x04")
	s.exits(0)
	if colour := regexp.MustCompile("\x1b\\[[0-9;]*[1-9]m").FindString(s.raw()); colour != "" {
		t.Errorf("NO_COLOR is set, and the chat wrote %q", colour)
	}
}

func TestChatOnAPipeWaitsForItsAnswers(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: addsAFile()})
	cmd := w.Command("chat")
	cmd.Stdin = strings.NewReader("hello\r\n\nplease add a file\nthanks")
	output, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(output), "\x1b") {
		t.Fatalf("%v: %q", err, output)
	}
	contains(t, string(output), "� hello", "Added a file.")
}

func TestCtrlCSaysHowToStopWhatGoesOn(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: addsAFile()})
	s := sit(t, w.Command("up", "--listen", "127.0.0.1:0"))
	s.ready()
	s.sees("test/small routes", "Sandbox", "earshot.log")
	w.URL, _ = datadir.Dir(w.Data).Read(datadir.URL)
	job := w.StartJob("echo begun; sleep 300")
	w.AwaitOutput(job, "begun")
	s.types("\x03")
	s.exits(0)
	s.sees("earshot stop " + job)

	contains(t, w.MustRun("stop", job), "Stopped "+job)
	w.Up()
	if ended := w.AwaitJob(job); ended.Reason != record.ReasonCancelled {
		t.Errorf("the next start found the job as %+v", ended)
	}
}

func TestTheFirstRunAsksForAKey(t *testing.T) {
	t.Parallel()
	// No message is sent here, so no provider is called.
	w, key := rig.New(t, rig.Options{}), "made-up-"+rand.Text()
	s := sit(t, w.Command("up", "--listen", "127.0.0.1:0"))
	s.sees("(hidden)")
	s.awaitNoEcho()
	s.types(key + "\r")
	s.sees("Whose key is it?")
	s.types("3\r")
	s.sees("Stored as DEEPSEEK_API_KEY", "deepseek/")
	s.ready()
	s.types("/quit\r")
	s.exits(0)
	log, err := os.ReadFile(filepath.Join(w.Data, datadir.Log))
	if err != nil || strings.Contains(s.raw()+string(log), key) {
		t.Errorf("the key was shown, or there is no log (%v)", err)
	}
}

func TestTheKeyCanBeSkipped(t *testing.T) {
	t.Parallel()
	s := sit(t, rig.New(t, rig.Options{}).Command("up", "--listen", "127.0.0.1:0"))
	s.sees("(hidden)")
	s.types("\r")
	s.sees("ANTHROPIC_API_KEY")
	s.ready()
	s.types("hello\r")
	s.sees("Your message is stored")
}
