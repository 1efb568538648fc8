package earlier

import (
	"slices"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// maxNamed is how many tests, and how many files, are taken from one text.
const maxNamed = 20

var (
	word         = lazy.Regexp(`[\pL\pN_./@][\pL\pN_./:#@+-]*[\pL\pN_]`)
	quotation    = lazy.Regexp("`([^`\n]+)`|\"([^\"\n]+)\"|“([^”\n]+)”|\\B'([^'\n]+)'\\B")
	identifier   = lazy.Regexp(`_|\p{Ll}\p{Lu}|^Test\d|::|[Tt]ests?[.#]`)
	testName     = lazy.Regexp(`^(Test[\p{Lu}\d_]|test[\p{Lu}_])`)
	fileName     = lazy.Regexp(`^((?:[^:#]*\.[a-z][a-z\d]{0,5}|[^:#]*\b(?:Make|Docker|Gem|Jenkins)file))(?:$|[:#])`)
	placeInFile  = lazy.Regexp(`\.\w+(:\[?\d|\(\d|", line \d)|\b(FAIL|FAILED|ERROR)\b`)
	passLine     = lazy.Regexp(`(?m)^.*(--- (PASS|SKIP)|=== (RUN|PAUSE|CONT)|\b(PASSED|SKIPPED)\b|\.\.\. ok|✓|✔).*$`)
	saysFailed   = lazy.Regexp(`(?i)\bfail(s|ed|ing|ure)?\b`)
	saysPassed   = lazy.Regexp(`(?i)\b(ok|pass(es|ed|ing)?|skip(ped)?|fixed|no longer)\b`)
	aboutFailure = lazy.Regexp(`(?i)\b(fix|fail|flak|test|broke|build|check|(ci|red)\b)`)
)

// testsNamed returns whatever in some words may be a test: identifiers, and titles in quotation marks.
// Each is looked up exactly, so one that is no test finds nothing.
func testsNamed(text string) (tests []digest.Test) {
	add := func(t digest.Test) {
		if t.Name != "" && !slices.ContainsFunc(tests, t.Is) {
			tests = append(tests, t)
		}
	}
	text = passLine().ReplaceAllString(text, "")
	for _, w := range word().FindAllString(text, 2000) {
		if identifier().MatchString(w) && !slices.Contains(record.IDsIn(w), w) {
			add(digest.ParseTest(w))
		}
	}
	for _, match := range quotation().FindAllStringSubmatch(text, maxNamed) {
		if title := strings.Join(match[1:], ""); strings.Contains(title, " ") || strings.Contains(strings.ToLower(text), "test") {
			add(digest.ParseTitle(title))
		}
	}
	sure := sureOnes(tests)
	tests = append(sure, slices.DeleteFunc(tests, isSurely)...)
	return tests[:min(len(tests), maxNamed)]
}

// isSurely reports whether a name can only be that of a test.
func isSurely(t digest.Test) bool {
	return testName().MatchString(t.Name) && !strings.ContainsAny(t.Name, " /.")
}

func sureOnes(tests []digest.Test) []digest.Test {
	return slices.DeleteFunc(slices.Clone(tests), func(t digest.Test) bool { return !isSurely(t) })
}

// testsSaidToFail reads a machine's own sentence, such as "TestRetry failed on main".
func testsSaidToFail(text string) (tests []digest.Test) {
	for line := range strings.Lines(text) {
		if strings.Contains(strings.ToLower(line), "fail") && saysFailed().MatchString(line) && !saysPassed().MatchString(line) {
			tests = append(tests, sureOnes(testsNamed(line))...)
		}
	}
	return tests
}

// filesNamed returns the paths in a text.
func filesNamed(text string) (paths []string) {
	for _, w := range word().FindAllString(text, 2000) {
		if match := fileName().FindStringSubmatch(w); match != nil && len(paths) < maxNamed {
			if path := strings.TrimPrefix(match[1], "./"); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// filesBlamed returns the paths in a log that are given with a line's number or a failure.
func filesBlamed(log string) []string {
	lines := slices.DeleteFunc(strings.Split(log, "\n"), func(line string) bool { return !placeInFile().MatchString(line) })
	return filesNamed(strings.Join(lines, "\n"))
}
