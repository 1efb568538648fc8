package check

import (
	"regexp"
	"strings"
)

type job struct {
	ID                               string `json:"job_id"`
	Worker                           string `json:"worker_id"`
	Status, Reason, Command, Summary string
}

type worker struct {
	ID, Task, State, Problem string
	Report                   struct {
		Text  string
		Cites []string
	}
}

var (
	// Each job's first act is to add a line to runs.txt.
	runPattern = regexp.MustCompile(`echo (\S+) >> runs.txt`)
	// excuse matches the causes that the run gives work to fail for.
	excuse = regexp.MustCompile(`(?i)no space left|disk is full|out of diskspace|failed to write new|stopped each time|outcome.* unknown`)
)

func (a *audit) checkJobs() {
	byID := map[string]job{}
	for _, j := range a.jobs {
		byID[j.ID] = j
		a.Counts[strings.TrimSpace("jobs "+j.Status+" "+j.Reason)]++
		output := a.get("/jobs/"+j.ID+"/log", nil)
		switch {
		case j.Status == "done" && strings.Count(string(output), "finished\n") != 1:
			a.fail(RunOnce, "%s is done, with the output %q", j.ID, output)
		case j.Reason == "exit" && !excuse.MatchString(j.Summary+string(output)), j.Reason == "timed_out":
			a.fail(NoDamage, "%s failed: %s", j.ID, j.Summary)
		}
		ends := count(a.triggers, func(t trigger) bool { return strings.HasPrefix(t.Kind, "job_") && strings.Contains(t.Text, j.ID) })
		// A quick command's end may come as the answer of its tool.
		if ends > 1 || ends == 0 && !strings.Contains(j.Command, "-quick ") {
			a.fail(RunOnce, "the end of %s was announced %d times", j.ID, ends)
		}
		if j.Worker == "" {
			a.checkRuns(j, a.Runs)
		}
	}
	for tag, acks := range a.Jobs {
		if ids := distinct(acks); len(ids) != 1 || !strings.Contains(byID[ids[0]].Command, tag) {
			a.fail(RunOnce, "%s was acknowledged as %q, which is not its one job", tag, ids)
		}
		// A callback may come again, under the same ID.
		switch ids := distinct(a.Callbacks[acks[0]]); len(ids) {
		case 0:
			a.fail(NothingStuck, "the callback of %s has not come", acks[0])
		case 1:
			a.Counts["callbacks"]++
		default:
			a.fail(PostedOnce, "the callback of %s came as %q", acks[0], ids)
		}
	}
}

func (a *audit) checkRuns(j job, lines string) {
	mark := runPattern.FindStringSubmatch(j.Command)
	if mark == nil {
		a.fail(NoDamage, "nobody asked for %s: %s", j.ID, j.Command)
	} else if runs := strings.Count(lines, mark[1]+"\n"); runs > 1 || runs == 0 && j.Status == "done" {
		a.fail(RunOnce, "%s (%s) is %s, and ran %d times", j.ID, mark[1], j.Status, runs)
	}
}

func (a *audit) checkWorkers() {
	for _, w := range a.workers {
		a.Counts["Workers "+w.State]++
		if reports := count(a.triggers, func(t trigger) bool { return t.Kind == "report" && t.Author == w.ID }); reports != 1 {
			a.fail(PostedOnce, "%s gave %d reports", w.ID, reports)
		}
		if w.State != "done" {
			if !excuse.MatchString(w.Report.Text) {
				a.fail(NoDamage, "%s is %s: %s", w.ID, w.State, w.Report.Text)
			}
			continue
		}
		diff := strings.ReplaceAll(string(a.get("/workers/"+w.ID+"/diff", nil)), `\n`, "\n")
		edits := strings.Count(diff, "+edited "+tagPattern.FindString(w.Task))
		switch {
		case edits > 1:
			a.fail(RunOnce, "the one edit of %s was made %d times", w.ID, edits)
		case edits == 0 && !excuse.MatchString(w.Report.Text):
			a.fail(NoDamage, "the edit of %s is lost: %s", w.ID, w.Report.Text)
		}
		a.Counts["edits"] += edits
		for _, j := range a.jobs {
			if j.Worker == w.ID {
				a.checkRuns(j, diff)
			}
		}
	}
}
