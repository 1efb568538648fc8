package soak

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
)

// The model keeps no state: after a crash it knows only what it is shown.

var (
	triggerID = regexp.MustCompile(`trg_[a-z2-7]{12}`)
	jobID     = regexp.MustCompile(`job_[a-z2-7]{12}`)
	workTag   = regexp.MustCompile(`work on (t\d{5})`)
	taskTag   = regexp.MustCompile(`t\d{5}`)
	// slowShell matches the result of a quick command that has outlasted its call.
	slowShell = regexp.MustCompile(`(job_[a-z2-7]{12}).*goes on in the background`)
	trouble   = regexp.MustCompile(`(?i).*(no space|disk is full|unknown|could not).*`)
)

func playRouter(_ context.Context, req modeltest.Request) modeltest.Reply {
	open := rig.NewsIn(req)
	if _, owed, reminded := strings.Cut(req.Last().Text, "Call route now"); reminded {
		owed, _, _ = strings.Cut(owed, "\n")
		for _, id := range triggerID.FindAllString(owed, -1) {
			open = append(open, rig.News{ID: id})
		}
	}
	decisions := []rig.Args{}
	for _, news := range open {
		decision := rig.Args{"trigger": news.ID, "action": "reply", "text": "Answer to " + news.ID + "."}
		if task := workTag.FindString(news.Text); task != "" {
			decision["action"], decision["task"] = "start", task
		}
		decisions = append(decisions, decision)
	}
	return rig.Call("route", rig.Args{"decisions": decisions})
}

// playWorker edits a file and runs a quick command, then runs a job, waits for
// both and reports. No step but the last is harmless to repeat.
func (s *soak) playWorker(_ context.Context, req modeltest.Request) modeltest.Reply {
	shown := req.Text()
	tag := workTag.FindStringSubmatch(shown)[1]
	s.lastShown.Store(tag, shown)
	// What comes before its first call may quote other Workers.
	_, own, edited := strings.Cut(shown, "edit_file {")
	_, sinceStart, started := strings.Cut(shown, "start_job {")
	job := jobID.FindString(sinceStart)
	ended := job != "" && hasEnded(job, sinceStart)
	if slow := slowShell.FindStringSubmatch(shown); ended && slow != nil && !hasEnded(slow[1], shown) {
		ended = false
	}
	// It passes on what went wrong, but not its own earlier report, with its made-up ID.
	met := slices.DeleteFunc(trouble.FindAllString(own, -1), func(line string) bool { return strings.Contains(line, "report {") })
	report := fmt.Sprintf("Report on %s.\n\n%s", tag, strings.Join(met, "\n"))
	cites := slices.DeleteFunc([]string{triggerID.FindString(shown), job}, func(id string) bool { return id == "" })
	switch {
	case !edited:
		return modeltest.Calls(
			modeltest.Call("edit_file", rig.Args{"path": "tally.txt", "old_text": "END", "new_text": "edited " + tag + "\nEND"}),
			modeltest.Call("shell", rig.Args{"command": s.command(tag+"-quick", "0")}),
		)
	case !started:
		return rig.Call("start_job", rig.Args{"command": s.command(tag+"-long", "0.2"), "idempotency_key": tag})
	case strings.Contains(req.LastText(), "could not be delivered"):
		return rig.Call("report", rig.Args{"status": "failed", "text": report})
	case !ended && !strings.Contains(req.LastText(), "nothing to wait for") && !strings.Contains(own, "not reported"):
		if tag[len(tag)-1]%3 == 0 {
			return rig.Wait
		}
		return rig.Call("wait", nil)
	case tag[len(tag)-1]%2 == 0 && !strings.Contains(own, "not reported"):
		// As real models do, it makes an ID up.
		return rig.Report(report, "job_"+strings.Repeat("a", 12))
	}
	return rig.Report(report, cites...)
}

func hasEnded(job, shown string) bool {
	return regexp.MustCompile(`job_(done|failed|timed_out)\b.*` + job + `|` + job + `","status":"(done|failed)"`).MatchString(shown)
}

// command leaves a mark of each run, and prints the planted key without holding it.
func (s *soak) command(mark, seconds string) string {
	return fmt.Sprintf("echo %s >> runs.txt && printf 'using %%s%%s\\n' %s %s && sleep %s && echo finished",
		mark, s.planted[:20], s.planted[20:], seconds)
}
