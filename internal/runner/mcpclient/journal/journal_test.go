package journal

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/link"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
)

func open(t *testing.T, dir string, touch func()) *Journal {
	j, err := Open(Options{Dir: dir, Touch: touch, Scrub: func(_, text string) string { return strings.ReplaceAll(text, "plum", "[hidden]") }})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func begin(t *testing.T, j *Journal) *Call {
	c, err := j.Begin("job_a", Record{Server: "s", Deadline: time.Now().Add(time.Minute)})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestAQuestionAndItsAnswerSurviveRestartsAndStopTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, q := t.TempDir(), mcptasks.Question{Message: "Is it plum?"}
		c := begin(t, open(t, dir, func() {}))
		ctx, stop := context.WithCancelCause(t.Context())
		go func() { _, _ = c.Ask(ctx, "k", q) }()
		time.Sleep(time.Hour)
		stop(ErrSuspended)
		synctest.Wait()

		c = open(t, dir, func() {}).Find("job_a")
		if r := c.Record(); c.State().Question == nil || r.Halt(time.Now()) != "" ||
			r.Halt(time.Now().Add(questionLife)) != record.ReasonTimedOut {
			t.Fatalf("after an hour it is %+v", r)
		}
		if err := c.Answer(link.JobAnswer{Question: 2}); err == nil {
			t.Error("it took the answer to a question that was not asked")
		}
		for _, value := range []string{"12345678901234567890", "0"} {
			if err := c.Answer(link.JobAnswer{Question: 1, Values: map[string]json.RawMessage{"n": json.RawMessage(value)}}); err != nil {
				t.Fatal(err)
			}
		}

		c = open(t, dir, func() {}).Find("job_a")
		answer, err := c.Ask(t.Context(), "k", q)
		if got, _ := json.Marshal(answer); err != nil || string(got) != `{"action":"accept","content":{"n":12345678901234567890}}` {
			t.Errorf("the server got %s, %v", got, err)
		}
		output, _ := c.Read(0)
		if left := time.Until(c.Record().Due()); left != time.Minute || strings.Count(string(output), "Is it [hidden]?") != 1 {
			t.Errorf("%s are left, and the output is %q", left, output)
		}
	})
}

func TestAWithdrawnQuestionIsClosedAndQuestionsAreLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := begin(t, open(t, t.TempDir(), func() {}))
		ask := func(message string) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			_, err := c.Ask(ctx, "k", mcptasks.Question{Message: message})
			return err
		}
		if _ = ask("Well?"); c.State().Question != nil || c.Answer(link.JobAnswer{Question: 1}) == nil {
			t.Error("the question is still open")
		}
		if err := ask(strings.Repeat("x", maxQuestionSize+1)); !strings.Contains(err.Error(), "32 KiB") {
			t.Error(err)
		}
		c.record.Questions = maxQuestions
		if err := ask("Again?"); !strings.Contains(err.Error(), "over 50 questions") {
			t.Error(err)
		}
	})
}

func TestAFloodOfProgressIsOneChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		touches := make(chan struct{}, 2000)
		c := begin(t, open(t, t.TempDir(), func() { touches <- struct{}{} }))
		<-touches
		for range 1000 {
			c.Progress("picking a plum")
		}
		time.Sleep(time.Second)
		if got := c.State().Progress; len(touches) != 1 || got != "picking a [hidden]" {
			t.Errorf("%d changes led to %q", len(touches), got)
		}
	})
}

func TestAnEndIsToldEvenIfItCannotBeStored(t *testing.T) {
	c := begin(t, open(t, t.TempDir(), func() {}))
	if err := os.Mkdir(c.path(".out"), 0o700); err != nil {
		t.Fatal(err)
	}
	c.End("", 0, "fine")
	if state := c.State(); state.Status != record.JobDone || state.Excerpt != "fine" || state.Output != 0 {
		t.Errorf("it is %+v", state)
	}
}

func TestAResultsFilesLastUntilItsRelease(t *testing.T) {
	dir := t.TempDir()
	c := begin(t, open(t, dir, func() {}))
	if err := c.KeepFiles([]record.File{{Name: "a.bin", Data: []byte{0, 0xff}}}); err != nil {
		t.Fatal(err)
	}
	c.End("", 0, "done")

	j := open(t, dir, func() {})
	c = j.Find("job_a")
	if files, err := c.Files(); !c.State().HasFiles || len(files) != 1 || string(files[0].Data) != "\x00\xff" {
		t.Errorf("after a restart it has %+v, %v", files, err)
	}
	if err := j.Release(c); err != nil {
		t.Fatal(err)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("%v is left", left)
	}
}
