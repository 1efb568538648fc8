package digest

import (
	"io"
	"slices"
	"strings"
	"unicode"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

// MaxFailures is how many failed tests are taken from one log.
const MaxFailures = 50

// A Test is one test, with all its subtests and parameters.
type Test struct {
	// Name is its function, or its own title.
	Name string
	// Scope has the words of its package, file and groups, outermost first. Its start, or all of it, may be unknown.
	Scope string
}

// Is reports whether two tests have one name, and nothing known of their scopes sets them apart.
func (t Test) Is(other Test) bool {
	return t.Name == other.Name && (t.Scope == "" || other.Scope == "" ||
		strings.HasSuffix(" "+t.Scope, " "+other.Scope) || strings.HasSuffix(" "+other.Scope, " "+t.Scope))
}

func newTest(name string, scope ...string) Test {
	words := strings.FieldsFunc(strings.Join(scope, " "), func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return Test{record.Line(name, 200), record.Tail(strings.Join(words, " "), 300)}
}

// ParseTest reads an identifier such as test_pay.py::Pay::test_tax[NL], com.shop.PayTest#tax or TestTax/NL.
func ParseTest(id string) Test {
	if end := strings.IndexAny(id, "[("); end > 0 {
		id = id[:end]
	}
	if parent, _, _ := strings.Cut(id, "/"); strings.HasPrefix(parent, "Test") && !strings.Contains(id, "::") {
		id = parent
	}
	id = strings.Replace(id, ".py::", "::", 1)
	last := strings.LastIndexAny(id, ":.#")
	return newTest(id[last+1:], id[:last+1])
}

// ParseTitle reads a test that is named in words, after its groups: "pay › refunds in part".
func ParseTitle(title string) Test {
	parts := strings.Split(strings.ReplaceAll(title, " › ", " > "), " > ")
	return newTest(strings.TrimSuffix(parts[len(parts)-1], "()"), parts[:len(parts)-1]...)
}

// Failures returns the first tests that a log reports as failed, once each.
func Failures(log io.Reader) ([]Test, error) {
	var f failures
	err := eachLine(log, func(raw string) {
		if len(f.found) < MaxFailures && mayNameFailure(raw) {
			f.add(body(unwrapEvent(Clean(trimJobAndStep(raw)))))
		}
	})
	return append(f.found, f.unplaced...), err
}

func mayNameFailure(raw string) bool {
	return contains(raw, "FAIL", "ERROR", "Failed", "●", "✖", "not ok ", "___ ", "rspec ", "(Timeout)") ||
		strings.Contains(raw, "::") && strings.Contains(raw, ") ")
}

type failures struct {
	found []Test
	// unplaced are Go tests, whose package follows them. It is inSuite if they only run Ginkgo's specs.
	unplaced []Test
	inSuite  bool
	// file is the one that Jest or Vitest is reporting on.
	file string
}

var (
	goPackage   = lazy.Regexp(`^FAIL\s+(\S+)\s+[\d.]+s$`)
	scriptFile  = lazy.Regexp(`(?:^|: +)FAIL +(?:\S+ +)??(\S+\.[cm]?[jt]sx?)(?: |$)`)
	pytestID    = lazy.Regexp(`^(?:\[gw\d+\] \[ *\d+%\] )?(?:FAILED|ERROR) (\S+\.py::\S+)|^(\S+\.py::\S+) (?:FAILED|ERROR)\b`)
	classInside = lazy.Regexp(`^(?:\[ERROR\] |FAIL: |ERROR: )?(\w+) ?\(([\w.$]+\.[\w$]+)\)`)
)

func (f *failures) add(text string) {
	if match := goPackage().FindStringSubmatch(text); match != nil {
		for _, t := range f.unplaced {
			keep(&f.found, newTest(t.Name, match[1]))
		}
		f.unplaced, f.inSuite = nil, false
		return
	}
	if match := scriptFile().FindStringSubmatch(text); match != nil {
		f.file = match[1]
	}
	if match := pytestID().FindStringSubmatch(text); match != nil {
		keep(&f.found, ParseTest(match[1]+match[2]))
		return
	}
	name, style := failedTest(text, saysFailed)
	if name == "" {
		return
	}
	switch testStyles[style].hint {
	case "--- FAIL: ":
		if name, _, _ = strings.Cut(name, "/"); !f.inSuite {
			keep(&f.unplaced, newTest(name))
		}
	case "[FAIL] ":
		f.inSuite = true
		keep(&f.found, newTest(name))
	case "● ", " > ":
		// Jest heads its own complaints in the same way, and people their lists.
		if (f.file != "" || strings.Contains(name, " › ")) && !hasPrefix(name, "Test suite failed", "Validation ", "Cannot log ") {
			keep(&f.found, ParseTitle(f.file+" > "+name))
		}
	case "not ok ", "✖ ", "rspec ", " FAILED":
		keep(&f.found, ParseTitle(name))
	case ": test", "<<< ":
		if match := classInside().FindStringSubmatch(text); match != nil {
			name = strings.TrimSuffix(match[2], "."+match[1]) + "." + match[1]
		}
		keep(&f.found, ParseTest(name))
	default:
		// Headings and numbered lists are common, so they count only with an identifier. A file is no test.
		t, hint := ParseTest(name), testStyles[style].hint
		if !strings.Contains(t.Name, " ") && t.Name != "py" && (hint != ") " || strings.Contains(name, "::")) &&
			(hint != "___ " || strings.HasPrefix(t.Name, "test")) {
			keep(&f.found, t)
		}
	}
}

// keep lets the fuller of two spellings stand for both.
func keep(list *[]Test, t Test) {
	if i := slices.IndexFunc(*list, t.Is); i >= 0 && len(t.Scope) > len((*list)[i].Scope) {
		(*list)[i] = t
	} else if i < 0 && t.Name != "" && len(*list) < MaxFailures {
		*list = append(*list, t)
	}
}
