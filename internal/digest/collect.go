package digest

import (
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/sniff"
)

const (
	// maxSteps is how many CI steps are remembered, and maxFailedSteps how many
	// of the earliest failed ones never give way to later steps.
	maxSteps       = 12
	maxFailedSteps = 3
	// A header that runs for more lines than this has lost its end marker.
	maxHeader    = 1000
	openingLines = 8
)

// A collector follows a log line by line, through the steps of a CI job. A log
// from anywhere else is one step.
type collector struct {
	mask    sniff.Mask
	lines   int
	opening []line // the whole log while it fits in an excerpt, then its start
	size    int    // of opening as an excerpt
	title   line   // the name of the CI job

	done      []*step
	step      *step
	stepStart int
	previous  line
	section   section
}

// A section is a stretch of a CI log that the service wrote, not the command.
type section uint8

const (
	output       section = iota
	markedHeader         // a step's script and settings, up to "##[endgroup]"
	header               // the same in a log that lost its markers
	cleanup
)

func (c *collector) add(raw string) {
	c.lines++
	if raw == c.previous.text && c.size > record.MaxExcerpt && c.step.endsPlainly() {
		return // a runaway loop costs next to nothing
	}
	raw, shown := c.mask.Line(raw)
	if !shown {
		return
	}
	raw = trimJobAndStep(raw)
	l := line{number: c.lines, text: unwrapEvent(Clean(raw))}
	if l.text == "" {
		return
	}
	if c.size <= record.MaxExcerpt {
		c.size += l.cost()
		c.opening = append(c.opening, l)
	}
	if !c.frames(l, raw) {
		c.step.add(l, c.section == cleanup)
	}
	c.previous = l
}

// frames follows the structure of a CI log, and reports whether the line is
// part of that structure rather than a command's output.
func (c *collector) frames(l line, raw string) bool {
	text := l.text
	switch {
	case hasPrefix(text, "##[group]Run "):
		c.begin(markedHeader, l)
	case hasPrefix(text, "##[endgroup]"):
		if c.section != cleanup {
			c.section = output
		}
	case hasPrefix(text, errorMarker):
		if c.section != cleanup {
			c.section = output
		}
		return false
	case c.section == markedHeader && l.number-c.stepStart < maxHeader, c.section == header && isScript(raw):
		c.step.addScript(l)
	case c.section == header && hasPrefix(text, "  ", "env:", "shell: "):
		c.step.addScript(l)
	case isScript(raw), text == "with:" && strings.HasSuffix(raw, "Z with:"):
		if hasPrefix(c.previous.text, "Run ") {
			c.step.forget(c.previous)
			c.begin(header, c.previous)
			c.step.addScript(l)
		} else {
			c.begin(header, l)
		}
	// A CI service stamps or colours its own lines; a script that says the same does not.
	case raw != text && hasPrefix(text, "Post job cleanup.", "Cleaning up orphan processes", "Stop and remove container: ",
		"Running after_script", "Uploading artifacts for ", "Cleaning up project directory"):
		c.section = cleanup
	case hasPrefix(text, "Complete job name: "):
		c.title = l
	case hasPrefix(text, "section_start:", "section_end:"):
	default:
		if c.section != cleanup {
			c.section = output
		}
		return false
	}
	return true
}

// isScript recognises a script line that GitHub Actions echoes: its own
// timestamp, then bold cyan.
func isScript(raw string) bool {
	return len(raw) > actionsStamp && hasPrefix(raw[actionsStamp:], "Z \x1b[36;1m") && hasSuffix(raw, "\x1b[0m")
}

func (c *collector) begin(s section, title line) {
	c.step.close()
	c.done = append(c.done, c.step)
	if len(c.done) > maxSteps {
		drop := slices.IndexFunc(c.done[:maxSteps], func(s *step) bool { return !s.failed() })
		if drop < 0 {
			drop = maxFailedSteps
		}
		c.done = slices.Delete(c.done, drop, drop+1)
	}
	c.step, c.stepStart, c.section = new(step), title.number, s
	title.text = strings.TrimPrefix(title.text, "##[group]")
	c.step.addScript(title)
}

// finish returns the steps, each weighted by how likely it holds the failure.
func (c *collector) finish() []*step {
	c.step.close()
	steps := append(c.done, c.step)
	first := slices.IndexFunc(steps, (*step).failed)
	for i, s := range steps {
		switch {
		case i == first, first < 0 && s == c.step:
			s.weight = 1
		case s.failed():
			s.weight = 0.9
		case first < 0:
			s.weight = 0.7 - 0.03*float64(len(steps)-i)
		case i == first-1:
			s.weight = 0.4
		case i < first:
			s.weight = 0.25
		default:
			s.weight = 0.2
		}
	}
	return steps
}
