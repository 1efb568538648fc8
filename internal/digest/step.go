package digest

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	tailLines   = 48
	scriptLines = 12
	// A group keeps this many findings from its start, and as many from its end.
	groupEnd = 32
	// Lines that differ only in their numbers are kept this many times.
	maxVariants = 3
	maxRounds   = 3
	maxShapes   = 4096
)

// A finding is a telling line with the lines around it.
type finding struct {
	line
	group         *group
	before, after []line
	command       line // the last one echoed
	repeats       int  // later lines that differ only in their numbers
	variants      int
	lastSeen      int
	excused       bool // printed by a test that went on to pass
}

// A group holds the findings of one sort, so that a flood of one sort cannot
// push out another.
type group struct {
	kind     kind
	style    int
	findings []*finding
}

// A step is the output of one command.
type step struct {
	script  []line
	tail    []line
	groups  []*group
	tally   tally
	stopped bool // the CI service said that it failed
	weight  float64

	shapes      map[uint64]*finding
	open        []*finding // still gathering the lines after them
	command     line
	scriptEnded bool
	round       int // how many verdicts have been given

	running                 string // the Go test in progress
	testStart, packageStart int    // line numbers
}

func (s *step) failed() bool { return s.stopped || s.tally.hasFailures() }

// addScript takes a line of the step's header: its script, or an action's inputs.
func (s *step) addScript(l line) {
	s.scriptEnded = s.scriptEnded || len(s.script) == scriptLines || hasPrefix(l.text, "shell: ", "env:")
	inTitle := len(s.script) == 1 && s.script[0].text == "Run "+l.text
	if !s.scriptEnded && !inTitle && l.text != "with:" {
		l.text, l.kind = shorten(l.text, shownLine), command
		s.script = append(s.script, l)
	}
}

// add takes a line of output. During clean-up, only grave lines count.
func (s *step) add(l line, cleaning bool) {
	text := body(l.text)
	m := scan(text)
	l.kind = classify(text, m)
	if (l.kind == crash || l.kind == mention || l.kind == cause) && isDescription(l.text, text) {
		l.kind = trouble
	}
	name, style := "", 0
	if l.kind != routine {
		if name, style = failedTest(text, m); name != "" {
			l.kind = test
		}
	}
	if hasPrefix(l.text, errorMarker) ||
		hasPrefix(text, "Process completed with exit code", "The operation was canceled", "ERROR: Job failed") {
		l.kind, s.stopped = flagged, true
	}
	if cleaning && l.kind != flagged {
		return
	}
	if name != "" {
		s.tally.name(name, style)
	}
	s.tally.add(text, m)
	s.followTests(text, l.number)

	l.text = shorten(l.text, shownLine)
	s.open = slices.DeleteFunc(s.open, func(f *finding) bool {
		f.after = append(f.after, l)
		return len(f.after) >= traits[f.kind].after
	})
	if l.kind == command {
		s.command = l
	} else if l.kind == cause {
		s.note(l, s.round)
	} else if l.kind >= warning {
		s.note(l, style)
	}
	// A step may run several tools, and each has a first error.
	if l.kind == verdict {
		s.round = min(s.round+1, maxRounds)
	}
	if len(s.tail) == 2*tailLines {
		s.tail = append(s.tail[:0], s.tail[tailLines:]...)
	}
	s.tail = append(s.tail, l)
}

func (s *step) endsPlainly() bool {
	return len(s.tail) > 0 && s.tail[len(s.tail)-1].kind == ordinary
}

// forget takes back the last line, which turned out to open the next step.
func (s *step) forget(l line) {
	if n := len(s.tail); n > 0 && s.tail[n-1].number == l.number {
		s.tail = s.tail[:n-1]
	}
}

// followTests excuses what a Go test or package printed, once it has passed.
func (s *step) followTests(text string, number int) {
	switch {
	case hasPrefix(text, "=== RUN  ", "=== CONT ", "=== NAME "):
		if name, _, _ := strings.Cut(strings.TrimSpace(text[len("=== NAME "):]), "/"); name != s.running {
			s.running, s.testStart = name, number
		}
		s.packageStart = cmp.Or(s.packageStart, number)
	case s.running == "":
	case hasPrefix(text, "--- PASS: ", "--- SKIP: ") && strings.HasPrefix(text[len("--- PASS: "):], s.running+" "):
		s.excuseAfter(s.testStart)
	case hasPrefix(text, "--- FAIL: "):
		s.packageStart = math.MaxInt // packages may be interleaved
	case hasPrefix(text, "ok  \t", "FAIL\t"):
		if text[0] == 'o' {
			s.excuseAfter(s.packageStart)
		}
		s.running, s.packageStart = "", 0
	}
}

func (s *step) excuseAfter(number int) {
	for i := len(s.tail) - 1; i >= 0 && s.tail[i].number > number; i-- {
		s.tail[i].kind = routine
	}
	for _, g := range s.groups {
		for i := len(g.findings) - 1; i >= 0 && g.findings[i].number > number; i-- {
			g.findings[i].excused = g.kind != test
		}
	}
}

// note keeps a line as a finding, or folds it into one like it.
func (s *step) note(l line, style int) {
	key := shape(l.text)
	first := s.shapes[key]
	if first != nil && !first.excused {
		first.lastSeen = l.number
		// Tests and verdicts are told apart by their numbers.
		if first.text == l.text || first.variants >= maxVariants && l.kind != test && l.kind != verdict {
			first.repeats++
			return
		}
		first.variants++
	}
	f := &finding{line: l, group: s.group(l.kind, style), command: s.command, variants: 1, lastSeen: l.number}
	f.before = slices.Clone(s.tail[max(len(s.tail)-traits[l.kind].before, 0):])
	f.after = make([]line, 0, traits[l.kind].after)
	if first == nil || first.excused {
		if s.shapes == nil || len(s.shapes) >= maxShapes {
			s.shapes = map[uint64]*finding{}
		}
		s.shapes[key] = f
	}
	if kept := &f.group.findings; len(*kept) == 2*groupEnd {
		// What passing tests printed goes first, then the middle of the log.
		drop := slices.IndexFunc(*kept, func(f *finding) bool { return f.excused })
		if drop < 0 {
			drop = groupEnd
		}
		s.drop((*kept)[drop])
		*kept = slices.Delete(*kept, drop, drop+1)
	}
	f.group.findings = append(f.group.findings, f)
	s.open = append(s.open, f)
}

// drop lets a line like f be noted afresh, nearer to the end.
func (s *step) drop(f *finding) {
	if key := shape(f.text); s.shapes[key] == f {
		delete(s.shapes, key)
	}
}

func (s *step) group(k kind, style int) *group {
	for _, g := range s.groups {
		if g.kind == k && g.style == style {
			return g
		}
	}
	s.groups = append(s.groups, &group{kind: k, style: style})
	return s.groups[len(s.groups)-1]
}

// close frees what only reading needs.
func (s *step) close() {
	s.shapes, s.open = nil, nil
}

// end returns the number of the step's last line.
func (s *step) end() int {
	if len(s.tail) == 0 {
		return 0
	}
	return s.tail[len(s.tail)-1].number
}

// shape hashes the letters of a text (FNV-1a), so that numbers do not count.
func shape(text string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(text) {
		if isLetter(text[i]) {
			h = (h ^ uint64(text[i])) * 1099511628211
		}
	}
	return h
}
