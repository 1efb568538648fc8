package redact

// A Span is a part of a text that is hidden.
type Span struct {
	Start, End int
	// Shown is what stands in its place.
	Shown string
}

// A piece is text that a pass kept: its input from start to end, which moved by shift.
type piece struct{ start, end, shift int }

// Spans returns, in order, the parts of text that [Scrubber.String] replaces.
func (s *Scrubber) Spans(text string) ([]Span, []Finding) {
	if text == "" {
		return nil, nil
	}
	w, data, kept := s.Writer(nil), []byte(text), []piece{{0, len(text), 0}}
	for i := range w.passes {
		var now []piece
		next := piece{end: len(data)}
		w.passes[i].replaced = func(start, end, size int) {
			now = append(now, piece{next.start, start, next.shift})
			next.start, next.shift = end, next.shift+size-(end-start)
		}
		data = w.passes[i].run(data, true)
		kept = keptByBoth(kept, append(now, next))
	}

	var spans []Span
	var last piece
	for _, next := range append(kept, piece{len(text), len(text), len(data) - len(text)}) {
		if shown := string(data[last.end+last.shift : next.start+next.shift]); shown != text[last.end:next.start] {
			spans = append(spans, Span{last.end, next.start, shown})
		}
		last = next
	}
	return spans, w.found
}

// keptByBoth takes the pieces of two passes, of which the second read the output of the first.
func keptByBoth(first, second []piece) (both []piece) {
	for len(first) > 0 && len(second) > 0 {
		a, b := first[0], second[0]
		if start, end := max(a.start, b.start-a.shift), min(a.end, b.end-a.shift); start < end {
			both = append(both, piece{start, end, a.shift + b.shift})
		}
		if a.end < b.end-a.shift {
			first = first[1:]
		} else {
			second = second[1:]
		}
	}
	return both
}
