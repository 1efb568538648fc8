package tools

import (
	"strings"
	"testing"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestTheFooterSaysWhereTheWorkIs(t *testing.T) {
	s := Set{Workspace: &workspace.Workspace{Clone: crew.Clone{Checkout: link.Checkout{Base: "main at 1"}}}}
	for want, branch := range map[string]link.Branch{
		"No files were changed. Base: main at 1.":                         {},
		"There is nothing to apply. Base: main at 1.\nLeft out.":          {Notice: "Left out."},
		"Branch `b` (1 file). Base: main at 2.":                           {Name: "b", Stat: "1 file", Base: "main at 2"},
		"Changes to apply, on no branch (1 file). Base: main at 1.\nWhy.": {Stat: "1 file", Notice: "Why."},
	} {
		if got := s.footer(branch); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAReportChoosesItsCommitMessageAndOnlyDoneIsFinished(t *testing.T) {
	w := record.Worker{ID: "wkr_x", Task: "Mend it"}
	args := reportArgs{Status: "done", Text: "Mended.", Commit: "fix: sums", hookArgs: hookArgs{SkipHooks: true}}
	if got := args.delivery(w, link.Fence{}); got != (link.DeliverRequest{Message: "fix: sums", Finished: true, SkipHooks: true}) {
		t.Errorf("done gives %+v", got)
	}
	if got := (reportArgs{Status: "blocked", Text: "Stuck."}).delivery(w, link.Fence{}); got.Finished || !strings.HasPrefix(got.Message, w.Task) {
		t.Errorf("blocked gives %+v", got)
	}
	w.PrivateTo = "ann"
	if got := args.delivery(w, link.Fence{}); strings.Contains(got.Message, "sums") {
		t.Errorf("a private Worker commits %q", got.Message)
	}
}
