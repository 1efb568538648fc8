package check

import (
	"regexp"
	"slices"
	"strings"
)

type trigger struct {
	ID, Kind, Source, Author, Gate, Text, Commit string
	Thread                                       string `json:"thread_id"`
}

func (t trigger) ours() bool { return t.Source == "earshot" }

var (
	tagPattern = regexp.MustCompile(`\bt\d{5}\b`)
	idPattern  = regexp.MustCompile(`\b(?:thr_[a-z0-9_]+|(?:trg|wkr|job|nte|stp|cal)_[a-z2-7]{12})\b`)
)

// said counts Earshot's own Triggers of a kind that have a phrase.
func (a *audit) said(kind, phrase string) int {
	return count(a.triggers, func(t trigger) bool { return t.ours() && t.Kind == kind && strings.Contains(t.Text, phrase) })
}

func (a *audit) checkEvents() {
	stored, tagged, failures := map[string]bool{}, map[string][]trigger{}, map[string]int{}
	for _, t := range a.triggers {
		stored[t.ID] = true
		if t.Kind == "message" {
			tag := tagPattern.FindString(t.Text)
			tagged[tag] = append(tagged[tag], t)
		}
		if t.Kind == "ci_failed" && t.Gate == "wake" {
			if failures[t.Commit]++; failures[t.Commit] == 2 {
				a.fail(StoredOnce, "the failure of %s woke an agent twice", t.Commit)
			}
		}
		if !t.ours() {
			a.get("/triggers/"+t.ID+"/body", nil)
		}
	}
	for name, acks := range a.Events {
		a.Counts["events acknowledged"]++
		a.Counts["events acknowledged again"] += len(acks) - 1
		if ids := distinct(acks); len(ids) != 1 || ids[0] != "" && !stored[ids[0]] {
			a.fail(StoredOnce, "%s was acknowledged as %q, which is not one stored Trigger", name, ids)
		}
		if all := tagged[name]; tagPattern.MatchString(name) && (len(all) != 1 || all[0].Gate != "wake") {
			a.fail(StoredOnce, "%s should be one waking Trigger, and is %v", name, all)
		}
	}
}

// checkDecisions allows a Trigger to be set aside, as after six crashes in one
// step, if the owner was told.
func (a *audit) checkDecisions() {
	type decision struct{ Action string }
	started := 0
	for _, t := range a.triggers {
		if t.ours() || t.Gate != "wake" {
			continue
		}
		var detail struct{ Decisions []decision }
		a.get("/triggers/"+t.ID, &detail)
		decided := slices.DeleteFunc(slices.Clone(detail.Decisions), func(d decision) bool { return d.Action == "set_aside" })
		answers := a.said("reply", "Answer to "+t.ID)
		switch {
		case len(decided) == 0 && answers == 0 && a.said("notice", t.ID+" was set aside") == 1:
			a.Counts["Triggers set aside"]++
		case len(decided) != 1 || decided[0].Action != "reply" && decided[0].Action != "start":
			a.fail(DecidedOnce, "%s has the decisions %v", t.ID, detail.Decisions)
		case answers != 1:
			a.fail(PostedOnce, "%s has %d answers", t.ID, answers)
		default:
			a.Counts["Triggers decided"]++
			if decided[0].Action == "start" {
				started++
			}
		}
	}
	if started != len(a.workers) {
		a.fail(DecidedOnce, "%d decisions started %d Workers", started, len(a.workers))
	}
}

func (a *audit) checkPosts() {
	onGitHub, owed := map[string]bool{}, map[string]int{}
	for _, t := range a.triggers {
		if t.Source == "github" {
			onGitHub[t.Thread] = true
		}
		if onGitHub[t.Thread] && t.ours() && (t.Kind == "reply" || t.Kind == "report") {
			line, _, _ := strings.Cut(t.Text, "\n")
			owed[line]++
		}
	}
	for line, want := range owed {
		switch got := count(a.Posts, func(post string) bool { return strings.Contains(post, line) }); {
		case got > want:
			a.fail(PostedOnce, "%q was posted %d times", line, got)
		case got < want:
			a.fail(NothingStuck, "%q has not been posted", line)
		}
	}
	if extra := len(a.Posts) - len(distinct(a.Posts)); extra > 0 {
		a.fail(PostedOnce, "%d comments repeat an earlier one", extra)
	}
	for _, post := range a.Posts {
		a.Counts["comments posted"]++
		a.Keys.Search("a comment", []byte(post))
	}
}

func (a *audit) checkCites() {
	ids := idPattern.FindAllString(strings.Join(a.Posts, "\n"), -1)
	for _, t := range a.triggers {
		if t.ours() {
			ids = append(ids, idPattern.FindAllString(t.Text, -1)...)
		}
	}
	for _, w := range a.workers {
		ids = append(ids, w.Report.Cites...)
	}
	for _, id := range distinct(ids) {
		a.Counts["cited IDs"]++
		if _, err := a.fetch("/recall/" + id); err != nil {
			a.fail(CitesResolve, "%s: %v", id, err)
		}
	}
}
