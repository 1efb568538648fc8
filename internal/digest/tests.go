package digest

import (
	"regexp"
	"strings"

	"earshot/internal/lazy"
)

// A testStyle is one way in which test runners name a failed test.
type testStyle struct {
	hint    string // spares most lines the pattern
	pattern func() *regexp.Regexp
}

func style(hint, pattern string) testStyle { return testStyle{hint, lazy.Regexp(pattern)} }

var testStyles = []testStyle{
	style("--- FAIL: ", `^--- FAIL: (\S+)`),                                          // go test
	style("FAILED ", `^FAILED \S+?\.py::(\S+)`),                                      // pytest
	style("ERROR ", `^ERROR (?:\S+?\.py::(\S+)|(\S+\.py)(?: - |$))`),                 // pytest
	style("___ ", `^_{3,} (?:ERROR (?:at \w+ of|collecting) )?(.+?) _{3,}$`),         // pytest's headings
	style(": test", `^(?:FAIL|ERROR): (test\w*) \(`),                                 // unittest
	style("● ", `(?:^|: +)● (.+)`),                                                   // Jest
	style(" > ", `^FAIL +(?:\|\S+ +)?\S+ > (.+)`),                                    // Vitest
	style("not ok ", `^not ok \d+ (?:- )?([^#]+)$`),                                  // TAP
	style("✖ ", `^✖ (.+) \([\d.]+m?s\)$`),                                            // node --test
	style("... FAILED", `^test (.+) \.\.\. FAILED`),                                  // cargo test
	style("FAIL [", `^FAIL \[ *[\d.]+s\] .*?(\S+)$`),                                 // cargo nextest
	style("<<< ", `^(?:\[ERROR\] )?(\S+?)(?:\(\S*\))? +(?:-- )?Time elapsed.*<<< `),  // Maven
	style(" FAILED", `^(\w\S* > .+) FAILED$`),                                        // Gradle
	style("rspec ", `^rspec \S+ # (.+)`),                                             // RSpec
	style("Failed ", `^Failed (\S+).* \[[^\]]*s\]$`),                                 // dotnet test
	style(" - ", `^\d+ - (\S+) \((?:Failed|Timeout|SEGFAULT|Not Run|\w+ aborted)\)`), // CTest
	style("[  FAILED  ] ", `^\[  FAILED  \] (\S+\.[^\s,]+)`),                         // GoogleTest
	style("[FAIL] ", `^\[FAIL\] (.+)`),                                               // Ginkgo
	style(") ", `^\d{1,3}\) (.+)`),                                                   // PHPUnit, Mocha, RSpec, ExUnit
}

// failedTest returns the name of the test that a line reports as failed, and
// the index of its style.
func failedTest(body string, m marks) (name string, style int) {
	if m&(saysFailed|saysError) == 0 && !startsNumbered(body) &&
		!hasPrefix(body, "___", "not ok ", "rspec ", "✖") && !strings.Contains(body, "●") {
		return "", 0
	}
	for i, s := range testStyles {
		if !strings.Contains(body, s.hint) {
			continue
		}
		if match := s.pattern().FindStringSubmatch(body); match != nil && match[1] != "Console" {
			return strings.Join(match[1:], ""), i
		}
	}
	return "", 0
}

func startsNumbered(body string) bool {
	_, size := leadingNumber(body)
	return size > 0 && hasPrefix(body[size:], ") ", " - ")
}
