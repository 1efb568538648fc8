package digest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"earshot/internal/record"
)

// cost is the size of the line in an excerpt.
func (l line) cost() int { return len(strconv.Itoa(l.number)) + len(": \n") + len(l.text) }

func render(lines []line) string {
	var b strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&b, "%d: %s\n", l.number, l.text)
	}
	return b.String()
}

func (c *collector) excerpt(steps []*step, failed bool) string {
	if c.size <= record.MaxExcerpt {
		return render(c.opening)
	}
	sel := selector{room: record.MaxExcerpt, candidates: map[int]*candidate{}}
	sel.words, sel.shapes, sel.groups = map[string]bool{}, map[uint64]int{}, map[*group]int{}
	for _, s := range steps {
		sel.considerStep(s, failed || s.failed())
	}
	if c.title.number > 0 {
		sel.consider(c.title, 6)
	} else {
		for i, l := range c.opening {
			if text := body(l.text); classify(text, scan(text)) == routine {
				c.opening[i].kind = routine
			}
		}
		sel.considerRun(c.opening[:min(len(c.opening), openingLines)], +1, 3, 0.7)
		sel.considerRun(c.opening, +1, 0.3, 0.99)
	}
	return render(sel.run())
}

// A selector fills an excerpt, best line first. A line loses value as lines
// like it get in, which shares the room among distinct failures, and a finding
// that gets in brings its neighbours into the running.
type selector struct {
	room       int
	waiting    []*candidate
	candidates map[int]*candidate // by line number

	// What is in so far.
	words    map[string]bool
	shapes   map[uint64]int
	groups   map[*group]int
	routines int
}

type candidate struct {
	line
	words       []string
	shape       uint64
	finding     *finding
	leads       bool    // the first of its sort, so wanted even if its words are known
	own         float64 // its worth as a finding
	asNeighbour float64 // its worth as the neighbour of something else
	ceiling     float64 // values only fall, so an old one spares working it out
}

func (sel *selector) considerStep(s *step, failed bool) {
	trust := 1.0
	if !failed {
		trust = 0.4
	}
	for _, g := range s.groups {
		for i, f := range g.findings {
			if f.excused || s.weight < 0.5 && f.kind < failure {
				continue
			}
			c := sel.consider(f.line, 0)
			c.finding, c.own = f, s.worth(f)*trust
			// The first errors are the likeliest causes, and the last has the last word.
			c.own *= 1 + 0.25/float64(1+min(i, 2*(len(g.findings)-i)))
			c.leads = i == 0 && f.kind >= failure
			if f.repeats > 0 {
				c.text += fmt.Sprintf(" [+%d similar]", f.repeats)
			}
		}
	}
	if s.weight >= 0.4 {
		weight := s.weight * s.weight
		sel.considerRun(s.script, +1, 8*weight, 0.75)
		sel.considerRun(s.tail[max(len(s.tail)-int(2*tailLines*weight), 0):], -1, 7.5*weight, 0.91)
	}
}

// worth rates a finding on its own.
func (s *step) worth(f *finding) float64 {
	w := traits[f.kind].worth * s.weight
	if f.excused {
		return 0
	}
	if f.kind == test {
		return w
	}
	// A command that carried on for long after an error probably survived it.
	w *= 0.6 + 0.4/(1+float64(max(s.end()-f.lastSeen, 0))/200)
	if slices.ContainsFunc(s.tally.names, func(name string) bool { return len(name) > 5 && strings.Contains(f.text, name) }) {
		return w * 1.2
	}
	// Suites provoke errors on purpose, so those far from a failed test count less.
	if s.tally.hasFailures() && f.kind < verdict && !s.nearFailure(f.number) {
		w *= 0.65
	}
	return w
}

// nearFailure reports whether a line is close to a failed test or the step's end.
func (s *step) nearFailure(number int) bool {
	const reach = 150
	near := func(f *finding) bool { return f.number-reach/5 < number && number < f.number+reach }
	holdsNear := func(g *group) bool { return g.kind == test && slices.ContainsFunc(g.findings, near) }
	return s.end()-number < reach || slices.ContainsFunc(s.groups, holdsNear)
}

// considerRun considers lines from the first (+1) or the last (-1) at a fading worth.
func (sel *selector) considerRun(lines []line, direction int, worth, fade float64) {
	framed := false
	for i := range lines {
		if direction < 0 {
			i = len(lines) - 1 - i
		}
		switch l := lines[i]; {
		case l.kind == frame && !framed: // the nearest says where it was thrown
			sel.consider(l, worth)
			framed = true
		case l.kind == routine || l.kind == frame || !hasWords(l.text):
			sel.consider(l, worth/8)
			if l.kind == routine {
				worth *= fade
			}
		case l.kind == test: // another failure begins
			sel.consider(l, worth/2)
			worth /= 2
		case l.kind == place || l.kind == detail:
			sel.consider(l, worth*1.2)
			worth *= math.Sqrt(fade)
		default:
			sel.consider(l, worth)
			worth *= fade
		}
	}
}

func (sel *selector) consider(l line, worth float64) *candidate {
	c := sel.candidates[l.number]
	if c == nil {
		l.text = tighten(shorten(l.text, shownLine))
		c = &candidate{line: l, shape: shape(l.text), words: strings.FieldsFunc(l.text, isSeparator)}
		sel.candidates[l.number] = c
		sel.waiting = append(sel.waiting, c)
	}
	c.asNeighbour, c.ceiling = max(c.asNeighbour, worth), math.Inf(1)
	return c
}

// own is what a finding is worth now that others from its group are in.
func (sel *selector) own(c *candidate) float64 {
	if c.finding == nil {
		return 0
	}
	return c.own / (1 + 0.15*float64(sel.groups[c.finding.group]))
}

func (sel *selector) value(c *candidate) float64 {
	fresh := 0.0
	for _, w := range c.words {
		if !sel.words[w] {
			fresh++
		}
	}
	novelty := 0.25 + 0.75*math.Sqrt(fresh/float64(max(len(c.words), 1)))
	if c.leads {
		novelty = max(novelty, 0.85)
	}
	return max(sel.own(c), c.asNeighbour) * novelty / (1 + 0.3*float64(sel.shapes[c.shape])) / (1 + float64(len(c.text))/800)
}

func (sel *selector) run() []line {
	var chosen []line
	for {
		var best *candidate
		for _, c := range sel.waiting {
			if sel.admits(c) && (best == nil || c.ceiling > best.ceiling) {
				if c.ceiling = sel.value(c); best == nil || c.ceiling > best.ceiling {
					best = c
				}
			}
		}
		if best == nil {
			slices.SortFunc(chosen, func(a, b line) int { return cmp.Compare(a.number, b.number) })
			return chosen
		}
		chosen = append(chosen, best.line)
		sel.accept(best)
	}
}

// maxRoutines is enough passing tests or downloads to show where a log stood.
// More would only pad the excerpt, which a model pays for at every later step.
const maxRoutines = 6

func (sel *selector) admits(c *candidate) bool {
	return c.cost() <= sel.room && (c.kind != routine || sel.routines < maxRoutines)
}

func (sel *selector) accept(c *candidate) {
	if c.kind == routine {
		sel.routines++
	}
	sel.room -= c.cost()
	sel.waiting = slices.DeleteFunc(sel.waiting, func(other *candidate) bool { return other == c })
	if f := c.finding; f != nil {
		worth := min(sel.own(c), sel.value(c)*1.2)
		sel.considerRun(f.after, +1, 0.75*worth, 0.85)
		sel.considerRun(f.before, -1, 0.55*worth, 0.75)
		if f.command.number > 0 {
			sel.consider(f.command, 0.7*worth)
		}
		sel.groups[f.group]++
	}
	sel.shapes[c.shape]++
	for _, w := range c.words {
		sel.words[w] = true
	}
}

func isSeparator(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' }

func hasWords(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// tighten shortens rules and padding, which take room and say nothing.
func tighten(text string) string {
	const longestRun = 8
	out := make([]byte, 0, len(text))
	run := 0
	for i := range len(text) {
		if run++; i == 0 || text[i] != text[i-1] {
			run = 1
		}
		if run <= longestRun || strings.IndexByte(" =-_*.#~", text[i]) < 0 {
			out = append(out, text[i])
		}
	}
	return string(out)
}
