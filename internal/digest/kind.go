package digest

import "strings"

// A kind is the part that a line plays in a log. The later ones are findings.
type kind uint8

const (
	ordinary kind = iota
	routine       // a passing test, a download
	frame         // of a stack, in a library
	command       // an echoed command
	warning
	trouble // "cannot", "not found"
	place   // a file and line
	mention // "error" or "failed" in a sentence
	detail  // an assertion's values
	failure // "FAILED"
	cause   // an error message or exception
	test    // the name of a failed test
	crash   // a panic, signal, time-out or lack of memory
	verdict // a count of failures
	exit    // an exit status
	flagged // an error that the CI service marked
	kinds
)

// traits says what a finding of each kind is worth, out of 10, and how many
// lines around it may help to explain it.
var traits = [kinds]struct {
	worth         float64
	before, after int
}{
	warning: {1.2, 0, 1},
	trouble: {3.5, 1, 2},
	place:   {4, 1, 3},
	mention: {4.5, 2, 4},
	detail:  {5, 2, 4},
	failure: {7, 4, 8},
	cause:   {8, 6, 12},
	test:    {8.5, 6, 20},
	crash:   {8.5, 6, 16},
	verdict: {9, 3, 4},
	exit:    {8, 8, 2},
	flagged: {10, 8, 8},
}

// A line is one non-blank line of the log, cleaned.
type line struct {
	text   string
	number int
	kind   kind
}

const errorMarker = "##[error]"

// body drops the indentation and whatever a wrapper put before a tool's words.
func body(text string) string {
	text = strings.TrimLeft(text, " \t")
	if len(text) > 2 && text[0] == '#' && isDigit(text[1]) { // BuildKit: "#8 1.234 "
		_, text, _ = strings.Cut(text, " ")
		if seconds, rest, ok := strings.Cut(text, " "); ok && strings.Trim(seconds, "0123456789") == "." {
			text = rest
		}
	} else if service, rest, ok := strings.Cut(text[:min(len(text), 40)], "  | "); ok && service != "" && isLetter(service[0]) { // Compose
		text = text[min(len(text), 40)-len(rest):]
	}
	for _, prefix := range [...]string{errorMarker, "[INFO] ", "│"} {
		text = strings.TrimPrefix(text, prefix)
	}
	return strings.TrimLeft(text, " \t")
}

// classify gives the kind of a line from its body and marks.
func classify(body string, m marks) kind {
	const bad = labelsError | statesFailed | countsFailed
	switch {
	case m&countsFailed != 0 && !isPass(body):
		return verdict
	case isPass(body), m&saysPassed != 0 && m&bad == 0:
		return routine
	case hasPrefix(body, "$ ", "+ ", "++ ", "[command]", "##[group]", "RUN ", "Step ") && !hasPrefix(body, "+  "),
		strings.HasPrefix(body, "[") && strings.Contains(body, "] RUN "):
		return command
	case m&namesPlace != 0 && isLibraryFrame(body, m):
		return frame
	case hasPrefix(body, "E   ") && m&saysDetail == 0 && strings.Contains(body, ": "): // pytest
		return cause
	case hasPrefix(body, "panic: ", "fatal error: ", "WARNING: DATA RACE"):
		return crash
	case m&saysWarning != 0 && m&bad == 0 && !hasPrefix(body, "E   ") && !contains(body, "as errors"):
		return warning
	case m&saysExit != 0, hasPrefix(body, "make", "gmake") && strings.Contains(body, ": *** "):
		return exit
	case m&saysCrash != 0:
		return crash
	case m&labelsError != 0, hasPrefix(body, "E: ", "e: "):
		return cause
	case m&statesFailed != 0, hasPrefix(body, "✗", "✘", "✖", "❌", "×", "⨯", "Failed ", "Execution failed"), hasSuffix(body, "..Failed"):
		return failure
	case m&saysTrouble != 0 && (m&(namesPlace|saysFailed) != 0 || isComplaint(body)), m&namesPlace != 0 && isDiagnostic(body):
		return cause
	case m&saysDetail != 0, hasPrefix(body, "E   ", ">   "):
		return detail
	case m&(saysError|saysFailed) != 0:
		return mention
	case m&namesPlace != 0:
		return place
	case m&saysTrouble != 0:
		return trouble
	case hasPrefix(body, "Download", "Compiling ", "Collecting ", "Requirement already", "Progress", "Get:",
		"Unpacking ", "Setting up ", "remote: ", "go: downloading"):
		return routine
	}
	return ordinary
}

func isPass(body string) bool {
	return hasPrefix(body, "ok ", "ok\t", "PASS", "--- PASS", "--- SKIP", "=== RUN", "=== PAUSE", "=== CONT", "=== NAME",
		"✓", "✔", "√", "○", "Passed ", "# Subtest", "[ RUN ", "[       OK ]", "XFAIL", "XPASS", "SKIPPED", "?   ") ||
		hasSuffix(body, "... ok", "... ignored", "..Passed")
}

// isComplaint recognises the Unix form "cp: cannot stat".
func isComplaint(body string) bool {
	program, _, _ := strings.Cut(body, " ")
	return len(program) > 2 && program[0] > 'Z' && strings.HasSuffix(program, ":")
}

// isDiagnostic recognises the form of compilers and linters, "pay.go:12:3: text".
func isDiagnostic(body string) bool {
	where, text, ok := strings.Cut(body, ": ")
	return ok && strings.Count(where, ":") == 2 && !strings.Contains(where, " ") && !hasPrefix(text, "note:")
}

// isDescription recognises a test's title in an outline, such as
// "    gives up once it has timed out".
func isDescription(text, body string) bool {
	return hasPrefix(text, "  ") && body != "" && body[0] >= 'a' && isLetter(body[0]) && !strings.ContainsAny(body, ":=")
}

// isLibraryFrame reports whether a stack frame lies outside the project's code.
func isLibraryFrame(body string, m marks) bool {
	return m&labelsError == 0 && contains(body, "node_modules/", "node:internal", "site-packages/", "/lib/python", "<frozen ", "/gems/",
		"/src/runtime/", "/src/testing/", "/rustc/", "/vendor/", "java.base/", "at org.junit.", "at org.gradle.", "at org.apache.maven.")
}
