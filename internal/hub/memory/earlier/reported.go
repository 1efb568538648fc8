package earlier

import (
	"slices"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

var (
	saysTrouble = lazy.Regexp(`(?i)\b(fail|flak|fix|broke|intermittent|time[sd]? ?out)`)
	lineNumber  = lazy.Regexp(`(?m)^\d+: `)
)

// AddReported stores the tests that a Worker's report has as failing, flaky or fixed. Its
// commands alone are no evidence, as most of what fails there is its own unfinished work.
func AddReported(tx *store.Tx, workerID string) error {
	report, tests, err := reported(tx, workerID)
	for i := 0; i < len(tests) && err == nil; i++ {
		err = tx.Exec(`INSERT INTO tackled_tests (source_id, worker_id, seq, test, scope, started) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT DO NOTHING`, report.ID, workerID, i, tests[i].Name, tests[i].Scope, report.Time.UnixMilli())
	}
	return err
}

// reported takes only the report's own words, so that forgetting it leaves none.
func reported(r store.Reader, workerID string) (report record.Trigger, tests []digest.Test, err error) {
	if report, err = crew.ReportOf(r, workerID); err != nil || report.ID == "" {
		return report, nil, err
	}
	for line := range strings.Lines(report.Text) {
		if saysTrouble().MatchString(line) {
			tests = append(tests, sureOnes(testsNamed(line))...)
		}
	}
	excerpts, err := store.Column[string](r, `SELECT excerpt FROM jobs WHERE worker_id = $1 AND status = $2 ORDER BY seq DESC LIMIT $3`,
		workerID, record.JobFailed, lookBack)
	if err != nil {
		return report, nil, err
	}
	log := lineNumber().ReplaceAllString(strings.Join(excerpts, "\n"), "")
	failed, _ := digest.Failures(strings.NewReader(log)) // Reading from memory cannot fail.
	for _, named := range testsNamed(report.Text) {
		if slices.ContainsFunc(failed, named.Is) && !slices.ContainsFunc(tests, named.Is) {
			tests = append(tests, named)
		}
	}
	return report, tests[:min(len(tests), maxNamed)], nil
}
