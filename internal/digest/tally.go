package digest

import (
	"fmt"
	"slices"
	"strings"
)

// maxNames is more names of failed tests than a summary has room for.
const maxNames = 32

// A tally adds up what the test runners of one step reported.
type tally struct {
	passed, failed, errors, skipped int
	packages, brokenPackages        int // go test without -v counts nothing else
	ran                             int // unittest gives its total ahead of the outcome

	// Runners name a test several times in different ways. One way is enough.
	names []string
	style int
}

func (t *tally) name(name string, style int) {
	if strings.HasPrefix(testStyles[style].hint, "--- ") {
		name, _, _ = strings.Cut(name, "/")
	}
	if t.names == nil || style < t.style {
		t.names, t.style = nil, style
	}
	if style == t.style && len(t.names) < maxNames && !slices.Contains(t.names, name) {
		t.names = append(t.names, shorten(name, shownLine))
	}
}

// add counts a line if it is a runner's report.
func (t *tally) add(body string, m marks) {
	if t.addGo(body) || m&(saysCount|saysFailed) == 0 && !hasPrefix(body, "OK") || len(body) > 200 {
		return
	}
	body = strings.TrimPrefix(strings.TrimPrefix(body, "[ERROR] "), "[WARNING] ")
	body = strings.Trim(body, "= ")
	_, digits := leadingNumber(body)
	switch {
	case hasPrefix(body, "Ran ") && contains(body, " test in ", " tests in "): // unittest
		t.ran, _ = leadingNumber(body[len("Ran "):])
	case t.ran > 0 && hasPrefix(body, "OK", "FAILED ("):
		t.addCounts(labelled(body), t.ran)
		t.ran = 0
	case hasPrefix(body, "Tests run: ") && !strings.Contains(body, "Time elapsed"), // Maven
		hasPrefix(body, "Tests: ") && strings.Contains(body, "Assertions: "), // PHPUnit
		hasPrefix(body, "Failed! ", "Passed! "):                              // dotnet test
		counts := labelled(body)
		t.addCounts(counts, counts["run"]+counts["tests"])
	case hasPrefix(body, "# pass ", "# fail ", "# skipped ", "ℹ pass ", "ℹ fail ", "ℹ skipped "): // node --test
		t.addCounts(labelled(body), 0)
	case digits > 0 && strings.Contains(body, "% tests passed, "): // CTest
		total, _ := leadingNumber(body[strings.LastIndexByte(body, ' ')+1:])
		t.addCounts(counted(body), total)
	case hasPrefix(body, "Tests: ", "Tests  ", "test result: ", "OK ("), // Jest, Vitest, Cargo, PHPUnit
		digits > 0 && isPytestReport(body, body[digits:]),
		// Mocha, RSpec, Minitest, ExUnit, Gradle
		digits > 0 && hasPrefix(body[digits:], " passing", " failing", " example", " runs, ", " tests, ", " test, "),
		digits > 0 && hasPrefix(body[digits:], " tests completed", " test completed"):
		counts := counted(body)
		t.addCounts(counts, counts["tests"]+counts["test"]+counts["examples"]+counts["example"]+counts["runs"])
	}
}

func isPytestReport(body, afterCount string) bool {
	return hasPrefix(afterCount, " passed", " failed", " skipped", " error in ", " errors in ") &&
		strings.Contains(body, " in ") && hasSuffix(body, "s", ")") && !contains(body, " file")
}

func (t *tally) addGo(body string) bool {
	if outcome, ok := strings.CutPrefix(body, "--- "); ok {
		switch {
		case strings.Contains(outcome, "/"): // a subtest counts through its parent
		case hasPrefix(outcome, "PASS: "):
			t.passed++
		case hasPrefix(outcome, "FAIL: "):
			t.failed++
		case hasPrefix(outcome, "SKIP: "):
			t.skipped++
		}
		return true
	}
	if hasPrefix(body, "ok  \t") {
		t.packages++
	} else if hasPrefix(body, "FAIL\t") && hasSuffix(body, " failed]") {
		t.brokenPackages++
	}
	return false
}

// addCounts adds one report. Where it gives only a total, the rest passed.
func (t *tally) addCounts(c map[string]int, total int) {
	passed := c["passed"] + c["passing"] + c["pass"]
	failed := c["failed"] + c["failing"] + c["fail"] + c["failures"] + c["failure"]
	errors := c["errors"] + c["error"]
	skipped := c["skipped"] + c["ignored"] + c["pending"] + c["skips"]
	if passed == 0 {
		passed = max(total-failed-errors-skipped, 0)
	}
	t.passed += passed
	t.failed += failed
	t.errors += errors
	t.skipped += skipped
}

// counted reads "3 passed, 1 failed" and "1 tests failed".
func counted(text string) map[string]int {
	return pairs(strings.ReplaceAll(text, " tests failed", " failed"), +1)
}

// labelled reads "Failures: 3, Errors: 1" and "failures=3".
func labelled(text string) map[string]int {
	return pairs(strings.ReplaceAll(text, "expected failures", "xfail"), -1)
}

// pairs files each number of text under the word on one side of it.
func pairs(text string, side int) map[string]int {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return strings.ContainsRune(" ,;:=|().", r) })
	counts := map[string]int{}
	for i, word := range words {
		if n, size := leadingNumber(word); size == len(word) && 0 <= i+side && i+side < len(words) {
			counts[words[i+side]] += n
		}
	}
	return counts
}

func (t *tally) hasFailures() bool { return t.failed+t.errors > 0 }

// String gives the counts, such as "412 passed, 3 failed", or nothing.
func (t *tally) String() string {
	var parts []string
	add := func(n int, one, many string) {
		if n == 1 {
			parts = append(parts, "1 "+one)
		} else if n > 1 {
			parts = append(parts, fmt.Sprint(n, " ", many))
		}
	}
	add(t.passed, "passed", "passed")
	if t.passed == 0 {
		add(t.packages, "package passed", "packages passed")
	}
	if !t.hasFailures() {
		add(t.skipped, "skipped", "skipped")
	}
	add(t.brokenPackages, "package did not build", "packages did not build")
	add(t.failed, "failed", "failed")
	add(t.errors, "error", "errors")
	return strings.Join(parts, ", ")
}
