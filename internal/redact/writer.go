package redact

import (
	"errors"
	"io"
	"slices"
	"strings"
)

const (
	// maxChunk bounds a Writer's buffers, however large a write is.
	maxChunk = 32 << 10
	// lookBehind is how far before its position a scanner may read.
	lookBehind = 32
)

var errClosed = errors.New("write to a closed scrubber")

// A scanner finds one family of secrets. It reads p.text from p.pos, calls
// p.replace for each, and leaves p.pos at the first byte that it cannot judge
// without more text.
type scanner interface{ scan(p *pass) }

// A pass runs one scanner over a stream.
type pass struct {
	scanner scanner
	found   *findings
	blank   bool // stars take the place of markers
	// replaced, if set, is told that text[start:end] gave way to size bytes.
	replaced func(start, end, size int)

	text  []byte // some bytes that were already judged, then the rest
	final bool   // nothing follows text
	pos   int    // where scanning resumes
	done  int    // text before this is in out, or was replaced
	floor int    // where the last replacement ended; negative once out of sight

	out    []byte // the output, once something has been replaced
	kept   []byte // the end of the last text
	joined []byte // room for kept and the next write
}

// replace puts marker in place of text[start:end].
func (p *pass) replace(start, end int, marker string) {
	if p.blank {
		marker = strings.Repeat("*", end-max(start, p.done))
	}
	if p.replaced != nil {
		p.replaced(max(start, p.done), end, len(marker))
	}
	if p.out == nil {
		p.out = make([]byte, 0, len(p.text)+len(marker))
	}
	if start > p.done {
		p.out = append(p.out, p.text[p.done:start]...)
	}
	p.out = append(p.out, marker...)
	p.done, p.floor = end, end
}

// run takes more text and returns what is ready, valid until the next call.
func (p *pass) run(more []byte, final bool) []byte {
	p.text, p.final, p.out = more, final, p.out[:0]
	if len(p.kept) > 0 {
		p.joined = append(append(p.joined[:0], p.kept...), more...)
		p.text = p.joined
	}
	p.scanner.scan(p)

	ready := p.text[p.done:max(p.pos, p.done)]
	p.done += len(ready)
	if len(p.out) > 0 {
		p.out = append(p.out, ready...)
		ready = p.out
	}
	if !final {
		drop := max(p.pos-lookBehind, 0)
		p.kept = append(p.kept[:0], p.text[drop:]...)
		p.pos, p.done, p.floor = p.pos-drop, p.done-drop, max(p.floor-drop, -1)
	}
	p.text = nil
	return ready
}

// A Writer scrubs a stream. It holds back only what could still become a
// secret, so a finished line comes through at once. It is not safe for
// concurrent use.
type Writer struct {
	dst    io.Writer
	passes []pass
	found  findings
	err    error

	known, traced knownScanner
	// current, if set, gives the Scrubber for each write.
	current func() *Scrubber
}

// Writer returns a Writer that writes to dst. Close it to get the last bytes.
func (s *Scrubber) Writer(dst io.Writer) *Writer { return newWriter(dst, s, nil) }

// Following returns a Writer that asks for a Scrubber before each write, and so
// hides values that become known on the way.
func Following(current func() *Scrubber, dst io.Writer) *Writer {
	return newWriter(dst, current(), current)
}

func newWriter(dst io.Writer, s *Scrubber, current func() *Scrubber) *Writer {
	w := &Writer{dst: dst, passes: make([]pass, 0, 4), current: current}
	w.use(s)
	add := func(s scanner) { w.passes = append(w.passes, pass{scanner: s, found: &w.found, floor: -1}) }
	if s.known != nil || current != nil {
		add(&w.known)
	}
	if s.traced != nil || current != nil {
		add(&w.traced)
	}
	if !s.knownOnly {
		add(&patternScanner{})
		add(&keyBlockScanner{})
	}
	return w
}

func (w *Writer) use(s *Scrubber) {
	if s.known != nil {
		w.known.finder = s.known
	}
	if s.traced != nil {
		w.traced.finder = s.traced
	}
}

func (w *Writer) Write(data []byte) (written int, _ error) {
	if w.current != nil {
		w.use(w.current())
	}
	if w.err != nil {
		return 0, w.err
	}
	for chunk := range slices.Chunk(data, maxChunk) {
		if w.err = w.send(w.scrub(chunk, false)); w.err != nil {
			return written, w.err
		}
		written += len(chunk)
	}
	return written, nil
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error {
	if errors.Is(w.err, errClosed) {
		return nil
	}
	if w.err != nil {
		return w.err
	}
	if w.err = w.send(w.scrub(nil, true)); w.err != nil {
		return w.err
	}
	w.err = errClosed
	return nil
}

// Findings returns one Finding for each value hidden so far.
func (w *Writer) Findings() []Finding { return slices.Clone(w.found) }

func (w *Writer) scrub(data []byte, final bool) []byte {
	for i := range w.passes {
		data = w.passes[i].run(data, final)
	}
	return data
}

func (w *Writer) send(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := w.dst.Write(data)
	return err
}
