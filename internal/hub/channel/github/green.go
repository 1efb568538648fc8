package github

import (
	"fmt"

	"earshot/internal/hub/channel/forge"
)

// allPassed reports whether nothing is failing or under way for a commit. One
// passed check says nothing of the others, so GitHub is asked. Tokens differ in
// which of its three lists they may read, and those that they may not count as empty.
func (in *arrival) allPassed(sha string) bool {
	var found struct {
		Runs     []workflowRun `json:"workflow_runs"`
		Checks   []progress    `json:"check_runs"`
		Statuses []struct{ State string }
	}
	lists := []string{"/actions/runs?head_sha=%s&per_page=100", "/commits/%s/check-runs?per_page=100", "/commits/%s/status?per_page=100"}
	for _, path := range lists {
		if err := in.channel.get(in.lookups, in.repo, fmt.Sprintf(path, sha), &found); !forge.IsPermanent(err) && !in.succeeded(err) {
			return false
		}
	}
	results := found.Checks
	// The newest run comes first, and stands for earlier ones of its workflow.
	seen := map[string]bool{}
	for _, run := range found.Runs {
		if series := run.series() + run.Event; !seen[series] {
			seen[series], results = true, append(results, run.progress)
		}
	}
	for _, status := range found.Statuses {
		results = append(results, progress{Conclusion: status.State})
	}
	for _, r := range results {
		if r.Conclusion != "success" && r.Conclusion != "skipped" && r.Conclusion != "neutral" {
			return false
		}
	}
	return len(results) > 0
}
