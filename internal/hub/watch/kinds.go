package watch

import (
	"maps"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// A trait is something that holds for some kinds.
type trait int

const (
	// ofRepo: it happens to a repository as a whole, whichever pull request is named.
	ofRepo trait = 1 << iota
	// ofAnyThread: it happens off the code hosts too.
	ofAnyThread
	// byWriter: only someone with write access can cause it, so it counts whoever did.
	byWriter
	// inWords: it is somebody's writing.
	inWords
	// afterClose: it can still happen to what is closed.
	afterClose
	// hookOnly: polling does not find it.
	hookOnly
)

// A kind is a fact that channels report.
type kind struct {
	// happened has the place for an item's or a repository's name.
	happened string
	traits   trait
}

// The kinds that code here acts on.
const (
	merged   record.Kind = "pr_merged"
	approved record.Kind = "pr_approved"
	release  record.Kind = "release"
	webhook  record.Kind = "webhook"
)

var kinds = map[record.Kind]kind{
	"pr_opened":           {"%s was opened", inWords},
	merged:                {"%s was merged", byWriter},
	"pr_closed":           {"%s was closed without a merge", 0},
	"pr_reopened":         {"%s was reopened", afterClose},
	"pr_pushed":           {"%s has a new commit", 0},
	approved:              {"%s was approved", inWords},
	"pr_ready_for_review": {"%s is ready for review", hookOnly},
	"pr_review_requested": {"A review of %s was asked for", 0},
	"pr_labeled":          {"%s got a label", 0},
	"pr_unlabeled":        {"%s lost a label", 0},
	"pr_assigned":         {"%s was assigned", 0},
	"issue_opened":        {"%s was opened", inWords},
	"issue_closed":        {"%s was closed", 0},
	"issue_reopened":      {"%s was reopened", afterClose | hookOnly},
	"issue_labeled":       {"%s got a label", 0},
	"issue_unlabeled":     {"%s lost a label", 0},
	"issue_assigned":      {"%s was assigned", 0},
	record.KindCIFailed:   {"CI failed on %s", 0},
	record.KindCIPassed:   {"CI passed on %s", 0},
	"push":                {"There was a push to %s", ofRepo | byWriter | hookOnly},
	release:               {"A release was published in %s", ofRepo | byWriter},
	"deployment":          {"A deployment of %s succeeded", ofRepo | byWriter | hookOnly},
	"deployment_failed":   {"A deployment of %s failed", ofRepo | byWriter | hookOnly},
	record.KindMessage:    {"Someone wrote on %s", inWords | ofAnyThread | afterClose},
	webhook:               {"A hook reported on %s", ofAnyThread},
}

func is(name record.Kind, t trait) bool { return kinds[name].traits&t != 0 }

func having(t trait) func(record.Kind) bool {
	return func(name record.Kind) bool { return is(name, t) }
}

func ofLabel(name record.Kind) bool { return strings.HasSuffix(string(name), "labeled") }

func ofCI(name record.Kind) bool { return strings.HasPrefix(string(name), "ci_") }

func opens(name record.Kind) bool { return strings.HasSuffix(string(name), "_opened") }

func closes(name record.Kind) bool {
	return name == merged || strings.HasSuffix(string(name), "_closed")
}

// happening returns the kind for an issue or a pull request that is "opened" or "closed".
func happening(sort channel.Sort, what record.Kind) record.Kind {
	if sort == channel.SortPull {
		return "pr_" + what
	}
	return "issue_" + what
}

// sortOf returns what alone a kind can happen to, or "".
func sortOf(name record.Kind) channel.Sort {
	before, _, _ := strings.Cut(string(name), "_")
	return map[string]channel.Sort{"pr": channel.SortPull, "ci": channel.SortPull, "issue": channel.SortIssue}[before]
}

// spellings has the other words for a part of a kind, with longer ones first.
var spellings = strings.NewReplacer(
	"_merge_request_", "_pr_", "_pull_request_", "_pr_", "_pull_", "_pr_", "_mr_", "_pr_", "_issues_", "_issue_",
	"_checks_", "_ci_", "_check_", "_ci_", "_build_", "_ci_", "_tests_", "_ci_", "_pipeline_", "_ci_", "_deploy_", "_deployment_",
)

// synonyms has the other words for a kind, or for what follows "pr_" or "issue_".
var synonyms = map[string]string{
	"merge": "merged", "close": "closed", "open": "opened", "new": "opened", "created": "opened", "reopen": "reopened",
	"label": "labeled", "labelled": "labeled", "assign": "assigned", "approval": "approved", "synchronize": "pushed",
	"ready": "ready_for_review", "issue": "issue_opened", "new_issue": "issue_opened", "new_pr": "pr_opened",
	"comment": "message", "commented": "message", "comment_created": "message", "reply": "message", "review": "message",
	"reviewed": "message",
	"released": "release", "releases": "release", "published": "release", "release_published": "release", "release_created": "release",
	"new_release": "release", "deployed": "deployment", "deployment_succeeded": "deployment", "deployment_success": "deployment",
	"green": "ci_passed", "ci_green": "ci_passed", "ci_success": "ci_passed", "ci_succeeded": "ci_passed", "passed": "ci_passed",
	"red": "ci_failed", "ci_red": "ci_failed", "ci_failure": "ci_failed", "failed": "ci_failed",
	"ci": "ci_passed ci_failed", "ci_finished": "ci_passed ci_failed", "ci_completed": "ci_passed ci_failed", "alert": "webhook",
}

// Meanings returns the kinds that a model's word can stand for.
func Meanings(word string) (found []record.Kind) {
	parts := strings.FieldsFunc(strings.ToLower(word), func(r rune) bool { return r < 'a' || r > 'z' })
	word = strings.Trim(spellings.Replace("_"+strings.Join(parts, "_")+"_"), "_")
	sorts := []string{"pr_", "issue_"}
	if i := slices.IndexFunc(sorts, func(sort string) bool { return strings.HasPrefix(word, sort) }); i >= 0 {
		word, sorts = strings.TrimPrefix(word, sorts[i]), sorts[i:i+1]
	}
	if other, ok := synonyms[word]; ok {
		word = other
	}
	for name := range strings.FieldsSeq(word) {
		for _, sort := range append(sorts, "") {
			if _, known := kinds[record.Kind(sort+name)]; known {
				found = append(found, record.Kind(sort+name))
			}
		}
	}
	return found
}

const maxKinds = 30

// parseKinds returns each kind that the words name, once.
func parseKinds(words []string) (parsed []record.Kind, _ error) {
	all := func() string { return strings.ReplaceAll(record.JoinKinds(slices.Sorted(maps.Keys(kinds))), " ", ", ") }
	words = strings.FieldsFunc(strings.Join(words, ","), func(r rune) bool { return r == ',' || r == '|' })
	if len(words) == 0 || len(words) > maxKinds {
		return nil, record.Invalid(`watch needs "kinds", some of: %s`, all())
	}
	for _, word := range words {
		found := Meanings(word)
		if len(found) == 0 {
			return nil, record.Invalid("no channel reports %q, so it cannot be watched. The kinds are: %s. "+
				"If none fits, use `schedule`, or tell the asker that it cannot be done", record.Line(word, 40), all())
		}
		parsed = append(parsed, found...)
	}
	slices.Sort(parsed)
	return slices.Compact(parsed), nil
}
