package watch

import (
	"strings"
	"testing"

	"earshot/internal/record"
)

func TestKindsHavePlainSpellings(t *testing.T) {
	for word, want := range map[string]string{
		"pr_merged": "pr_merged", "Merged": "pr_merged", "PR merged": "pr_merged", "merge_request.merge": "pr_merged", "mr_merged": "pr_merged",
		"closed": "issue_closed pr_closed", "pull_request.closed": "pr_closed", "issues.opened": "issue_opened", "new issue": "issue_opened",
		"release": "release", "release.published": "release", "issue_comment": "message", "checks passed": "ci_passed",
		"ci": "ci_failed ci_passed", "merged, closed": "issue_closed pr_closed pr_merged", "labelled": "issue_labeled pr_labeled",
	} {
		if got, err := parseKinds([]string{word}); record.JoinKinds(got) != want {
			t.Errorf("%q gives %v (%v), want %s", word, got, err, want)
		}
	}
	for name := range kinds {
		if got, err := parseKinds([]string{string(name)}); len(got) != 1 || got[0] != name {
			t.Errorf("%s gives %v (%v)", name, got, err)
		}
	}
	for _, words := range [][]string{nil, {""}, {"issue_merged"}, {"pr_merged", "rain"}, {strings.Repeat("merged,", 100)}} {
		if _, err := parseKinds(words); !record.Refused(err) || !strings.Contains(err.Error(), "issue_opened") {
			t.Errorf("%q gives %v, want a refusal that lists the kinds", words, err)
		}
	}
}
