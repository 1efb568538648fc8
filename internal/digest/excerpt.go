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
		b.WriteString(strconv.Itoa(l.number))
		b.WriteString(": ")
		b.WriteString(l.text)
		b.WriteByte('\n')
	}
	return b.String()
}

func (c *collector) excerpt(steps []*step, failed bool) string {
	if c.size <= record.MaxExcerpt {
		return render(c.opening)
	}
	a := auction{room: record.MaxExcerpt, offers: map[int]*offer{}, words: map[string]bool{}, shapes: map[uint64]int{}, shelves: map[*shelf]int{}}
	for _, s := range steps {
		a.offerStep(s, failed || s.failed())
	}
	if c.title.number > 0 {
		a.offer(c.title, 6)
	} else {
		for i, l := range c.opening {
			if text := body(l.text); classify(text, scan(text)) == routine {
				c.opening[i].kind = routine
			}
		}
		a.offerRun(c.opening[:min(len(c.opening), openingLines)], +1, 3, 0.7)
		a.offerRun(c.opening, +1, 0.3, 0.99)
	}
	return render(a.run())
}

// An auction fills an excerpt, best line first. A line loses value as lines
// like it get in, which shares the room among distinct failures, and a finding
// that gets in brings its neighbours into the running.
type auction struct {
	room    int
	waiting []*offer
	offers  map[int]*offer // by line number

	// What is in so far.
	words    map[string]bool
	shapes   map[uint64]int
	shelves  map[*shelf]int
	routines int
}

type offer struct {
	line
	words   []string
	shape   uint64
	finding *finding
	leads   bool    // the first of its sort, so wanted even if its words are known
	own     float64 // its worth as a finding
	lent    float64 // its worth as the neighbour of something else
	ceiling float64 // values only fall, so an old one spares working it out
}

func (a *auction) offerStep(s *step, failed bool) {
	trust := 1.0
	if !failed {
		trust = 0.4
	}
	for _, sh := range s.shelves {
		for i, f := range sh.findings {
			if f.excused || s.weight < 0.5 && f.kind < failure {
				continue
			}
			o := a.offer(f.line, 0)
			o.finding, o.own = f, s.worth(f)*trust
			// The first errors are the likeliest causes, and the last has the last word.
			o.own *= 1 + 0.25/float64(1+min(i, 2*(len(sh.findings)-i)))
			o.leads = i == 0 && f.kind >= failure
			if f.repeats > 0 {
				o.text += fmt.Sprintf(" [+%d similar]", f.repeats)
			}
		}
	}
	if s.weight >= 0.4 {
		weight := s.weight * s.weight
		a.offerRun(s.script, +1, 8*weight, 0.75)
		a.offerRun(s.tail[max(len(s.tail)-int(2*tailLines*weight), 0):], -1, 7.5*weight, 0.91)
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
	for _, sh := range s.shelves {
		if sh.kind == test && slices.ContainsFunc(sh.findings, func(f *finding) bool { return f.number-reach/5 < number && number < f.number+reach }) {
			return true
		}
	}
	return s.end()-number < reach
}

// offerRun offers lines from the first (+1) or the last (-1) at a fading worth.
func (a *auction) offerRun(lines []line, direction int, worth, fade float64) {
	framed := false
	for i := range lines {
		if direction < 0 {
			i = len(lines) - 1 - i
		}
		switch l := lines[i]; {
		case l.kind == frame && !framed: // the nearest says where it was thrown
			a.offer(l, worth)
			framed = true
		case l.kind == routine || l.kind == frame || !hasWords(l.text):
			a.offer(l, worth/8)
			if l.kind == routine {
				worth *= fade
			}
		case l.kind == test: // another failure begins
			a.offer(l, worth/2)
			worth /= 2
		case l.kind == place || l.kind == detail:
			a.offer(l, worth*1.2)
			worth *= math.Sqrt(fade)
		default:
			a.offer(l, worth)
			worth *= fade
		}
	}
}

func (a *auction) offer(l line, worth float64) *offer {
	o := a.offers[l.number]
	if o == nil {
		l.text = tighten(shorten(l.text, shownLine))
		o = &offer{line: l, shape: shape(l.text), words: strings.FieldsFunc(l.text, isSeparator)}
		a.offers[l.number] = o
		a.waiting = append(a.waiting, o)
	}
	o.lent, o.ceiling = max(o.lent, worth), math.Inf(1)
	return o
}

// own is what a finding is worth now that others from its shelf are in.
func (a *auction) own(o *offer) float64 {
	if o.finding == nil {
		return 0
	}
	return o.own / (1 + 0.15*float64(a.shelves[o.finding.shelf]))
}

func (a *auction) value(o *offer) float64 {
	fresh := 0.0
	for _, w := range o.words {
		if !a.words[w] {
			fresh++
		}
	}
	novelty := 0.25 + 0.75*math.Sqrt(fresh/float64(max(len(o.words), 1)))
	if o.leads {
		novelty = max(novelty, 0.85)
	}
	return max(a.own(o), o.lent) * novelty / (1 + 0.3*float64(a.shapes[o.shape])) / (1 + float64(len(o.text))/800)
}

func (a *auction) run() []line {
	var won []line
	for {
		var best *offer
		for _, o := range a.waiting {
			if a.admits(o) && (best == nil || o.ceiling > best.ceiling) {
				if o.ceiling = a.value(o); best == nil || o.ceiling > best.ceiling {
					best = o
				}
			}
		}
		if best == nil {
			slices.SortFunc(won, func(a, b line) int { return cmp.Compare(a.number, b.number) })
			return won
		}
		won = append(won, best.line)
		a.accept(best)
	}
}

// maxRoutines is enough passing tests or downloads to show where a log stood.
// More would only pad the excerpt, which a model pays for at every later step.
const maxRoutines = 6

func (a *auction) admits(o *offer) bool {
	return o.cost() <= a.room && (o.kind != routine || a.routines < maxRoutines)
}

func (a *auction) accept(o *offer) {
	if o.kind == routine {
		a.routines++
	}
	a.room -= o.cost()
	a.waiting = slices.DeleteFunc(a.waiting, func(other *offer) bool { return other == o })
	if f := o.finding; f != nil {
		worth := min(a.own(o), a.value(o)*1.2)
		a.offerRun(f.after, +1, 0.75*worth, 0.85)
		a.offerRun(f.before, -1, 0.55*worth, 0.75)
		if f.command.number > 0 {
			a.offer(f.command, 0.7*worth)
		}
		a.shelves[f.shelf]++
	}
	a.shapes[o.shape]++
	for _, w := range o.words {
		a.words[w] = true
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
