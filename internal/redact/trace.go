package redact

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

const (
	// traceHead is how many bytes of a form its trace gives away.
	traceHead = 4
	// maxTraced is the hex of the longest value that the vault takes.
	maxTraced = 128 << 10
)

// A Trace lets a process hide one form of a value that it must not hold. It has
// the form's first bytes, its size and its hash. Only a value whose rest is too
// random to guess gets any, since a hash confirms a guess.
type Trace struct {
	Name        string `json:"name"`
	Fingerprint string `json:"fingerprint"`
	Head        uint32 `json:"head"`
	Size        int    `json:"size"`
	Sum         string `json:"sum"`
	// Wraps is set for hex and base64, which line breaks may interrupt.
	Wraps bool `json:"wraps,omitempty"`
}

// Traceable reports whether another process can be told how to hide a value.
func Traceable(value string) bool { return strongPast(strings.TrimSpace(value), traceHead) }

func strongPast(value string, shown int) bool { return len(value) > shown && strong(value[shown:]) }

// OwnTraces returns the traces of those of k's secrets that can have any.
func (k Knowledge) OwnTraces() (traces []Trace) {
	for _, value := range (Knowledge{Secrets: k.Secrets}).values() {
		add := func(wraps bool, forms ...string) {
			for _, form := range forms {
				traces = append(traces, Trace{
					Name: value.finding.Name, Fingerprint: value.finding.Fingerprint,
					Head: binary.BigEndian.Uint32([]byte(form)), Size: len(form), Sum: traceSum([]byte(form)), Wraps: wraps,
				})
			}
		}
		lines := []string{value.text}
		if strings.Contains(value.text, "\n") {
			lines = unique(longLines(value.text))
		}
		for _, line := range lines {
			if Traceable(line) {
				add(false, plainForms(line)...)
			}
		}
		if !Traceable(value.text) {
			continue
		}
		// The heads of all these forms lie within the value's own.
		encoded := encodedForms(value.text)
		add(true, unique(append(wholeForms(value.text), encoded...))...)
		// A line may break inside a head, so what follows it is traced too.
		if strongPast(value.text, 2*traceHead) {
			for _, form := range encoded {
				add(true, form[traceHead:])
			}
		}
	}
	return traces
}

func traceSum(form []byte) string {
	sum := sha256.Sum256(append([]byte("earshot trace\x00"), form...))
	return hex.EncodeToString(sum[:16])
}

// A traceIndex finds traced forms.
type traceIndex struct {
	traces  []Trace  // sorted by head, then by kind and size
	needles []needle // for each, whose it is
	heads   bloomFilter
}

// newTraceIndex leaves out the traces of values that are known themselves.
func newTraceIndex(traces []Trace, known []knownValue) *traceIndex {
	if len(traces) == 0 {
		return nil
	}
	held := map[string]bool{}
	for _, value := range known {
		held[value.finding.Fingerprint] = true
	}
	x := &traceIndex{traces: slices.DeleteFunc(slices.Clone(traces), func(t Trace) bool {
		return held[t.Fingerprint] || t.Size < strongChars || t.Size > maxTraced
	})}
	if len(x.traces) == 0 {
		return nil
	}
	slices.SortStableFunc(x.traces, func(a, b Trace) int { return cmp.Or(cmp.Compare(a.Head, b.Head), cmp.Compare(a.Size, b.Size)) })
	owners := map[string]*owner{}
	for _, t := range x.traces {
		if owners[t.Fingerprint] == nil {
			owners[t.Fingerprint] = &owner{marker(t.Name), Finding{t.Name, true, true, t.Fingerprint}}
		}
		x.needles = append(x.needles, needle{owner: owners[t.Fingerprint]})
		x.heads.add(uint64(t.Head))
	}
	return x
}

func (x *traceIndex) next(text []byte, pos int) int {
	for pos+traceHead <= len(text) && x.heads.has(uint64(binary.BigEndian.Uint32(text[pos:]))) == 0 {
		pos++
	}
	return pos
}

func (x *traceIndex) longest(c *cursor) (best *needle, end int) {
	start := c.pos
	var head [traceHead]byte
	size := copy(head[:], c.text[start:])
	key := binary.BigEndian.Uint32(head[:])
	i, _ := slices.BinarySearchFunc(x.traces, key, func(t Trace, key uint32) int { return cmp.Compare(t.Head, key) })
	if missing := 8 * (traceHead - size); missing > 0 {
		c.needsMore = i < len(x.traces) && x.traces[i].Head>>missing == key>>missing
		return nil, 0
	}
	var read Trace // keys of one kind share a head and a size, and so one hash
	for ; i < len(x.traces) && x.traces[i].Head == key; i++ {
		t := x.traces[i]
		if t.Size != read.Size || t.Wraps != read.Wraps {
			c.pos, read = start, t
			read.Sum = t.sumAt(c)
		}
		if read.Sum == t.Sum && c.pos > end {
			best, end = &x.needles[i], c.pos
		}
	}
	return best, end
}

var (
	encodedChars = oneOf(alnumChars + "+/=_-")
	lineChars    = func() *charset {
		var set charset
		for b := range set {
			set[b] = b != '\n'
		}
		return &set
	}()
)

// sumAt passes as much text as the form has, and returns its hash, or "" if no
// such form can stand there.
func (t Trace) sumAt(c *cursor) string {
	chars := lineChars
	if t.Wraps {
		chars = encodedChars
	}
	form := slices.Clip(c.span(chars, t.Size))
	for len(form) < t.Size {
		if !t.Wraps {
			return ""
		}
		skipLineBreak(c)
		more := c.span(chars, t.Size-len(form))
		if len(more) == 0 {
			return ""
		}
		form = append(form, more...)
	}
	return traceSum(form)
}
