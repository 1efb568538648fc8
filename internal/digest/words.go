package digest

import (
	"slices"
	"strings"
	"sync"
)

// marks is the set of things that a line's words speak of.
type marks uint16

const (
	saysError   marks = 1 << iota // "error", in passing
	saysFailed                    // "failed", in passing
	saysTrouble                   // "cannot", "not found"
	saysCrash                     // "segmentation fault", "timed out"
	saysExit                      // "exit code"
	saysDetail                    // "expected", "got"
	saysWarning
	saysCount    // a word that tallies use
	saysPassed   // "PASSED", "SKIPPED"
	labelsError  // "error:", "[ERROR]", "KeyError:"
	statesFailed // "FAILED", "failed to"
	countsFailed // "3 failed", "Errors: 2"
	namesPlace   // "pay.go:12"
)

type phrase struct {
	text string
	mark marks
}

// A vocabulary lists phrases by the first letter and length of their first
// word, so most words of a log are dismissed with one look.
type vocabulary [26][20][]phrase

var phrases = sync.OnceValue(func() *vocabulary {
	v := new(vocabulary)
	for mark, list := range map[marks]string{
		saysError:  "error,errors,err,fatal,panic,exception,critical,severe,errored",
		saysFailed: "fail,fails,failed,failure,failures,failing,problem,problems,offense,offenses,violation,violations,vulnerabilities,issues",
		saysTrouble: "cannot,can't,couldn't,could not,unable,denied,refused,rejected,forbidden,unauthorized,invalid,missing," +
			"undefined,unexpected,unknown,unresolved,unsupported,unrecognized,unreachable,unbound,incompatible,mismatch," +
			"conflict,conflicts,illegal,expired,timeout,exceeded,exceeds," +
			"not found,not installed,not permitted,not accessible,not available,unavailable,not allowed," +
			"not defined,not set,not met,not formatted,no such,no matching,does not,did not,doesn't,must be,is required," +
			"would reformat,would be reformatted,out of date,out of sync,already exists,already in use,too many,broken," +
			"bad,reset by peer,unmet,cancelled,canceled,aborting,please",
		saysCrash: "segmentation fault,segfault,core dumped,sigsegv,sigabrt,sigkill,sigbus,killed,oomkilled,oom,out of memory," +
			"cannot allocate,memory exhausted,memory size of,no space left,timed out,deadline exceeded,deadlock,data race,panicked," +
			"stack overflow,aborted,terminated,command not found,permission denied,undefined reference,caused by," +
			"what went wrong,unhandled,uncaught,maximum execution time",
		saysExit:    "exit code,exit status,exit value,exited with,exited,exitcode,return code,returned a non-zero",
		saysDetail:  "expected,expect,received,actual,got,want,wanted,assert,assertion,left:,right:,traceback,but was,diff",
		saysWarning: "warning,warnings,warn,deprecated,notice,debug,hint",
		saysCount:   "passed,passing,pass,skipped,tests,test in,examples,example,runs",
	} {
		for text := range strings.SplitSeq(list, ",") {
			slot := &v[text[0]-'a'][wordEnd(text, 0)]
			*slot = append(*slot, phrase{text, mark})
		}
	}
	return v
})

func wordEnd(text string, i int) int {
	for i < len(text) && isLetter(text[i]) {
		i++
	}
	return i
}

// scan reads the words of a line once.
func scan(text string) (m marks) {
	v := phrases()
	for i := 0; i < len(text); i++ {
		if !isLetter(text[i]) {
			continue
		}
		start := i
		i = wordEnd(text, i)
		if i-start < len(v[0]) {
			for _, p := range v[text[start]|0x20-'a'][i-start] {
				end := start + len(p.text)
				if end <= len(text) && text[start+1]|0x20 == p.text[1] && strings.EqualFold(text[start:end], p.text) {
					m |= inContext(p.mark, text[:start], text[start:end], text[end:])
				}
			}
		}
		word, after := text[start:i], text[i:]
		if len(word) > 5 && isException(word, after) {
			m |= labelsError
		}
		if len(after) > 1 && (after[0] == ':' || after[0] == '(') && isDigit(after[1]) {
			if start > 0 && text[start-1] == '.' && isSource(word) || strings.HasSuffix(word, "file") {
				m |= namesPlace
			}
		} else if word == "line" && len(after) > 1 && isDigit(after[1]) {
			m |= namesPlace
		}
	}
	return m
}

// inContext says what a phrase means between its neighbours.
func inContext(m marks, before, word, after string) marks {
	if inName(before, after) {
		return 0
	}
	upper := word[1] < 'a'
	switch m {
	case saysCount:
		if upper {
			m |= saysPassed
		}
	case saysExit:
		if code := strings.TrimLeft(after, " :=(withcodesau"); code == "0" || strings.HasPrefix(code, "0") && !isLetter(code[1]) {
			return 0
		}
	case saysError, saysFailed:
		switch n, counted := countBeside(before, after); {
		case counted && n == 0, hasSuffix(before, "no ", "No ", "without ", "expected "):
			return saysCount
		case counted && !hasPrefix(after, ":", " TS", "  ") && !upper, counted && hasPrefix(after, ": ", "=") && len(word) > 5:
			return m | saysCount | countsFailed
		case m == saysFailed && (upper ||
			word[len(word)-1] == 'd' && (after == "" || after == "." || hasPrefix(after, " to ", " with ", ":", "!"))):
			return m | statesFailed
		case m == saysError && (upper || isLabel(before, after)):
			return m | labelsError
		case m == saysFailed && word[0]|0x20 != 'f':
			return saysTrouble
		}
	}
	return m
}

// inName reports whether a word is part of a path, flag or identifier.
func inName(before, after string) bool {
	if before != "" {
		switch c := before[len(before)-1]; c {
		case '/', '\\', '_', '-', '$', '@':
			return true
		case '.':
			return len(before) > 1 && isLetter(before[len(before)-2])
		}
	}
	if after == "" {
		return false
	}
	switch after[0] {
	case '/', '_':
		return !hasPrefix(after, "/Error", "_PNPM")
	case '-', '.', '(':
		return len(after) > 1 && isLetter(after[1]) && !hasPrefix(after, "(s)")
	}
	return false
}

// isLabel reports whether a word such as "error" heads a message.
func isLabel(before, after string) bool {
	// At most the tool's name comes first, as in "npm error".
	return !strings.Contains(strings.TrimSpace(before), " ") && (before == "" || isLetter(before[0]) && after != "") ||
		hasPrefix(after, ":", "]", "[", "!", "  ") ||
		hasSuffix(before, ": ", "level=", `"level":"`, " - ") && hasPrefix(after, " ", `"`)
}

// countBeside reads the number in "3 failed", "3 tests failed" or "Failures: 3".
func countBeside(before, after string) (int, bool) {
	if hasPrefix(after, ":", "=") {
		rest := strings.TrimLeft(after[1:], " ")
		if n, size := leadingNumber(rest); size > 0 && (size == len(rest) || strings.IndexByte(",) ", rest[size]) >= 0) {
			return n, true
		}
	}
	for _, noun := range []string{" ", " tests", " test"} {
		before = strings.TrimSuffix(before, noun)
	}
	rest := strings.TrimRight(before, "0123456789")
	n, size := leadingNumber(before[len(rest):])
	return n, size > 0 && (rest == "" || hasSuffix(rest, " ", "("))
}

func leadingNumber(text string) (n, size int) {
	for size < min(len(text), 9) && isDigit(text[size]) {
		n = n*10 + int(text[size]-'0')
		size++
	}
	return n, size
}

// isException recognises a thrown type, as in "KeyError: 'NL'".
func isException(word, after string) bool {
	if after != "" && after[0] != ':' && after[0] != ')' && !hasPrefix(after, " [", " (") {
		return false
	}
	return hasSuffix(word, "Error", "Exception", "Failure", "Sanitizer") && word[0] != 'x' && !hasPrefix(word, "Test", "test")
}

// isSource tells a file's extension from the end of a host name before a port.
func isSource(extension string) bool {
	switch extension {
	case "com", "org", "net", "io", "dev", "local", "internal", "example":
		return false
	}
	return len(extension) <= 6
}

func hasPrefix(text string, prefixes ...string) bool {
	for _, p := range prefixes {
		if len(text) >= len(p) && text[0] == p[0] && text[:len(p)] == p {
			return true
		}
	}
	return false
}

func hasSuffix(text string, suffixes ...string) bool {
	for _, s := range suffixes {
		if len(text) >= len(s) && text[len(text)-1] == s[len(s)-1] && text[len(text)-len(s):] == s {
			return true
		}
	}
	return false
}

func contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
