package channels

import (
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
)

func TestAFineGrainedTokenWithAPendingReviewStillTellsTheTruth(t *testing.T) {
	f := newForge(t, rig.Roles(rig.StartAll, rig.Steps(
		write("sum.txt", "1 + 1 = 2\n"), publish, rig.Report("Mended the sum."), rig.Report("One sign is enough."),
	)), "")
	f.github.Denied = []string{"checks"}
	f.runCI("main", true)
	f.awaitPost("Mended the sum.")
	f.AwaitWorker(0, record.WorkerDone)
	branch := f.github.Topics()[0].Branch

	f.github.BeginReview(githubtest.Owner, 1)
	f.github.Comment(githubtest.Comment{Number: 1, Author: "sam", Path: "sum.txt", Body: "Why not ==?"})
	f.deliver()
	if answer := f.awaitPost("One sign is enough."); answer.Path != "" || !strings.Contains(answer.Body, "[this review comment](") {
		t.Errorf("the answer is %+v", answer)
	}

	f.runCI(branch, false)
	f.runCI(branch, false)
	closing := f.awaitPost("The checks that Earshot can read have passed on " + f.head(branch)[:7]).Body
	if !strings.Contains(closing, "Checks: read") || len(f.Triggers("thr_pr_1", record.KindReply)) != 1 || len(f.posted("All checks")) > 0 {
		t.Errorf("it posted %+v", f.posted(""))
	}
	if status := f.MustRun("status"); strings.Count(status, "works only in part: other apps' checks in "+githubtest.Repo) != 1 {
		t.Errorf("the status is:\n%s", status)
	}
}
