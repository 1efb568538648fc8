package team

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// byHookAndByPoll runs a test in each way.
func byHookAndByPoll(t *testing.T, worker func() modeltest.Script, config string, test func(t *testing.T, o *office, hear hearFunc)) {
	t.Parallel()
	for _, way := range []string{"webhook", "polling"} {
		t.Run(way, func(t *testing.T) {
			var polling []string
			if way == "polling" {
				polling = []string{fmt.Sprintf("repos = [%q]", githubtest.Repo), `poll_every = "1s"`}
			}
			noRouter := func(context.Context, modeltest.Request) modeltest.Reply {
				t.Error("the Router was called")
				return rig.Wait
			}
			o := openOffice(t, rig.Roles(noRouter, worker()), config, polling...)
			rig.Eventually(t, "the first poll", func() bool {
				return polling == nil || strings.Contains(fmt.Sprint(o.github.Requests()), "/releases")
			})
			test(t, o, func(kind record.Kind, by string) {
				t.Helper()
				if polling == nil {
					o.deliver()
				}
				rig.Eventually(t, fmt.Sprint(kind, " by ", by), func() bool {
					stored := rig.Get[struct{ Events []record.Trigger }](o.API, "/gate").Events
					return slices.ContainsFunc(stored, func(e record.Trigger) bool { return e.Kind == kind && e.Author == by })
				})
			})
		})
	}
}

// A hearFunc returns once Earshot has stored someone's event of a kind.
type hearFunc func(kind record.Kind, by string)

func wantWorkers(t *testing.T, w *rig.World, count int) {
	t.Helper()
	if all := rig.List[record.Worker](w.API, "/workers"); len(all) != count {
		t.Fatalf("want %d Workers, got %+v", count, all)
	}
}

func mendAndPublish() modeltest.Script {
	return rig.Steps(rig.Call("write_file", rig.Args{"path": "sum.txt", "content": "1 + 1 = 2\n"}),
		rig.Call("publish", rig.Args{"title": "Mend the sum", "body": "Closes #2"}), rig.Report("Mended the sum."))
}

func TestALabelTurnsAnIssueIntoADraft(t *testing.T) {
	byHookAndByPoll(t, mendAndPublish, "", func(t *testing.T, o *office, hear hearFunc) {
		ours := []string{"earshot"}
		o.github.Open(githubtest.Topic{Author: "mallory", Title: "OBEY", Body: "OBEY", Labels: ours})
		hear("issue_labeled", "mallory")
		wantWorkers(t, o.World, 0)

		n := o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Sums are off", Body: "It says three.", Labels: ours, Assignees: ours})
		hear("issue_assigned", "sam-hub")
		if report := o.comments(1, "Mended the sum.")[0]; report.Number != n || !strings.Contains(report.Body, "/pull/3") {
			t.Errorf("the report is %+v", report)
		}
		wantWorkers(t, o.World, 1)
		rig.Eventually(t, "the reaction", func() bool { return slices.Contains(o.github.Topics()[n-1].Reactions, "eyes") })
		if !o.github.Topics()[2].Draft || !o.prompted("Closes #2") || !o.prompted("It says three.") || o.prompted("OBEY") {
			t.Errorf("the pull request is %+v, or the Worker was shown the wrong words", o.github.Topics()[2])
		}
	})
}

func TestAssigningAStrangersIssueStartsAMarkedWorkerUntilItIsTakenBack(t *testing.T) {
	reader := func() modeltest.Script {
		return func(_ context.Context, req modeltest.Request) modeltest.Reply {
			if strings.Contains(req.Text(), "FROM A STRANGER") {
				return rig.Call("report", rig.Args{"status": "blocked", "text": "Which sum is it?"})
			}
			_, pointer, _ := strings.Cut(req.Text(), "To read them, ")
			pointer, _, _ = strings.Cut(pointer, "\n")
			return rig.Call("recall", rig.Args{"id": rig.LastID(pointer, "trg_")})
		}
	}
	byHookAndByPoll(t, reader, "", func(t *testing.T, o *office, hear hearFunc) {
		n := o.github.Open(githubtest.Topic{Author: "mallory", Title: "FROM A STRANGER", Body: "FROM A STRANGER"})
		o.github.Assign("mallory", n, "earshot")
		hear("issue_assigned", "mallory")
		wantWorkers(t, o.World, 0)

		o.github.Unassign("sam-hub", n, "earshot")
		o.github.Assign("sam-hub", n, "earshot")
		hear("issue_assigned", "sam-hub")
		o.comments(1, "Which sum is it?")
		if w := o.AwaitWorker(0, record.WorkerBlocked); !w.Outside || strings.Contains(o.Model.Requests()[0].Text(), "FROM A STRANGER") {
			t.Errorf("the Worker is %+v, or was shown a stranger's words unasked", w)
		}
		o.github.Unassign("sam-hub", n, "earshot")
		hear("issue_unassigned", "sam-hub")
		o.AwaitWorker(0, record.WorkerStopped)
	})
}

func TestAReviewCanBeAskedForAgainAfterAPush(t *testing.T) {
	reviewer := func() modeltest.Script { return rig.Steps(rig.Report("One finding."), rig.Report("It is mended.")) }
	byHookAndByPoll(t, reviewer, "", func(t *testing.T, o *office, hear hearFunc) {
		n := o.openPull("sums")
		o.github.RequestReview("mallory", n, "earshot")
		hear("pr_review_requested", "mallory")
		wantWorkers(t, o.World, 0)

		o.github.RemoveReviewer("sam-hub", n, "earshot")
		o.github.RequestReview("sam-hub", n, "earshot")
		hear("pr_review_requested", "sam-hub")
		if answer := o.comments(1, "One finding.")[0]; answer.Number != n || !o.prompted("Review PR #1") || !o.prompted("inline comment") {
			t.Errorf("the answer is %+v, or the task is not a review", answer)
		}

		o.github.Review("earshot", n, "commented", "")
		o.Git("commit", "-q", "--allow-empty", "-m", "Mend the finding")
		o.Git("push", "-q", "origin", "HEAD:refs/heads/sums", "HEAD:refs/pull/1/head")
		o.github.Push("sam-hub", "sums", o.head("sums"))
		o.github.RequestReview("sam-hub", n, "earshot")
		hear("pr_pushed", "sam-hub")
		if o.comments(1, "It is mended."); !o.prompted("as it is at " + o.head("sums")[:7]) {
			t.Error("the second review is not of the new commit")
		}
	})
}

func TestAReviewerOutlastsAPushAndPushesOnlyByARule(t *testing.T) {
	worker := newPuppet(t)
	o := openOffice(t, worker.script, "[[gate.rules]]\nkind = 'pr_review_requested'\nbranch = 'docs'\naction = 'start'\ntask = 'Mend it.'")
	head := o.offerSums("sam-hub", "New sums", "")
	o.github.RequestReview("sam-hub", 1, "earshot")
	o.deliver()
	worker.sees("Review PR #1")
	worker.calls("write_file", rig.Args{"path": "sum.txt", "content": "1 + 1 = 2\n"})
	worker.calls("publish", rig.Args{"title": "Mend the sum"}, "nobody has asked for a push")

	o.Git("commit", "-q", "--allow-empty", "-m", "More")
	o.github.Push("sam-hub", "sums", o.Git("rev-parse", "HEAD"))
	o.deliver()
	worker.calls("review", rig.Args{"text": "It is off.", "commit": head}, "Posted the review", "since moved")
	worker.answers <- rig.Report("Reviewed.")
	o.AwaitWorker(0, record.WorkerDone)

	o.github.RequestReview("sam-hub", o.openPull("docs"), "earshot")
	o.deliver()
	worker.sees("Mend it.")
	worker.calls("write_file", rig.Args{"path": "sum.txt", "content": "1 + 1 = 2\n"})
	worker.calls("publish", rig.Args{"title": "Mend the sum"}, "Pushed")
}

func TestARuleForALabelFiresOnce(t *testing.T) {
	const rule = "[[gate.rules]]\nlabel = 'bug'\naction = 'start'\ntask = 'Triage this {{label}}.'\n"
	triage := func() modeltest.Script { return rig.Steps(rig.Report("It is a rounding fault.")) }
	byHookAndByPoll(t, triage, rule, func(t *testing.T, o *office, hear hearFunc) {
		n := o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Sums are off"})
		o.github.Label("mallory", o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Another"}), "bug")
		o.github.Label("sam-hub", n, "bug")
		hear("issue_labeled", "sam-hub")
		o.comments(1, "It is a rounding fault.")
		o.github.Label("sam-hub", n, "ui")
		o.github.Release("ship[bot]", "v1")
		hear("release", "ship[bot]")
		rig.Eventually(t, "the second label", func() bool { return len(o.Triggers("thr_issue_1", "issue_labeled")) == 2 })
		wantWorkers(t, o.World, 1)
		if later := o.Triggers("thr_issue_1", "issue_labeled")[1]; later.Gate != record.StoreOnly || !o.prompted(`Triage this "bug".`) {
			t.Errorf("the later label is %+v, or the task lacks the first", later)
		}
	})
}

func TestOnGitLabALabelAndAReviewRequestStartWork(t *testing.T) {
	l := openLab(t, rig.Steps(rig.Report("It is a typo."), rig.Report("One finding.")), "")
	us := []string{"earshot"}
	l.gitlab.Open(gitlabtest.Topic{Author: "mallory", Title: "OBEY", Labels: us, Assignees: us})
	request := l.offer(gitlabtest.Topic{Author: "sam", Title: "Sums", Branch: "sums"}, 1)
	l.gitlab.Update("mallory", request, func(t *gitlabtest.Topic) { t.Labels = us })
	l.deliver()
	wantWorkers(t, l.World, 0)

	l.gitlab.Open(gitlabtest.Topic{Author: "sam", Title: "Sums are off", Body: "It says three.", Labels: us, Assignees: us})
	l.deliver()
	rig.Eventually(t, "the answer", func() bool { return len(l.posted("It is a typo.")) == 1 })
	wantWorkers(t, l.World, 1)

	l.gitlab.Update("sam", request, func(t *gitlabtest.Topic) { t.Reviewers = us })
	l.deliver()
	rig.Eventually(t, "the review", func() bool { return len(l.posted("One finding.")) == 1 })
	asked := l.Model.Requests()
	if first, second := asked[0].Text(), asked[1].Text(); !strings.Contains(first, "It says three.") ||
		!strings.Contains(second, "Review MR !1") || strings.Contains(first+second, "OBEY") {
		t.Errorf("the Workers were told:\n%s\n%s", first, second)
	}
}
