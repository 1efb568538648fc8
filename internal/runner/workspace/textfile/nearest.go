package textfile

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"strings"
)

const (
	// maxCompared is how many lines of a text are used to find it: one for each bit of a word.
	maxCompared = 64
	// These bound what an error quotes.
	maxQuotedLines = 30
	maxQuotedBytes = 300
	// minLikeness is the share of a text that a place must have to be worth showing.
	minLikeness = 0.35
)

// explainMissing quotes the place that is most like a text, so that the next try needs no read.
func (v *view) explainMissing(old string) error {
	lines, wanted := splitLines(v.shown), splitLines(old)
	start, found := nearest(lines, wanted[:min(len(wanted), maxCompared)])
	if !found {
		return errors.New("old_text is not in it, and nothing there is like it; check the path, or find the text with grep")
	}
	why := "old_text is not in it"
	if squeezed := squeeze(old); squeezed != "" && strings.Contains(squeeze(v.shown), squeezed) {
		why = "old_text is there only with other spaces, tabs or line breaks"
	}
	// Of a long text, the part to show is where it first differs.
	same := 0
	for same < len(wanted)-1 && start+same >= 0 && start+same < len(lines) && strings.HasSuffix(lines[start+same], wanted[same]) {
		same++
	}
	first := max(start-1, min(start+same-3, start+len(wanted)+1-maxQuotedLines), 0)
	var quote strings.Builder
	for i := first; i < min(start+len(wanted)+1, first+maxQuotedLines, len(lines)); i++ {
		at := 0
		if j := i - start; j >= 0 && j < len(wanted) {
			at = divergence(lines[i], strings.TrimSpace(wanted[j]))
		}
		fmt.Fprintf(&quote, "\n%d\t%s", i+1, Around(lines[i], at, maxQuotedBytes))
	}
	return fmt.Errorf("%s. The nearest match is at line %d; copy from it exactly, without the numbers:%s", why, max(start, 0)+1, &quote)
}

func splitLines(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }

// divergence returns where in line the longest start of wanted ends.
func divergence(line, wanted string) int {
	size := sort.Search(len(wanted), func(n int) bool { return !strings.Contains(line, wanted[:n+1]) })
	return strings.Index(line, wanted[:size]) + size
}

// nearest returns the index of the line at which wanted fits best, which is negative if it
// reaches over the top. Each run of three characters that two lines share is a vote.
func nearest(lines, wanted []string) (start int, found bool) {
	type run struct {
		in       uint64 // a bit for each line of wanted that has it
		lastLine int
	}
	runs, sizes, total := map[string]*run{}, make([]int, len(wanted)), 0
	for j, line := range wanted {
		line = squeeze(line)
		sizes[j] = len(line)
		for key := range triples(line) {
			if runs[key] == nil {
				runs[key] = &run{lastLine: -1}
			}
			if runs[key].in&(1<<j) == 0 {
				runs[key].in, total = runs[key].in|1<<j, total+1
			}
		}
	}
	votes := make([]float64, len(wanted)+len(lines))
	for i, line := range lines {
		line = squeeze(line)
		for key := range triples(line) {
			r := runs[key]
			if r == nil || r.lastLine == i {
				continue
			}
			r.lastLine = i
			for in := r.in; in != 0; in &= in - 1 {
				j := bits.TrailingZeros64(in)
				// A much longer line has more runs by chance.
				votes[len(wanted)+i-j] += 0.7 + 0.3*float64(min(sizes[j], len(line)))/float64(len(line))
			}
		}
	}
	most := slices.Max(votes)
	return slices.Index(votes, most) - len(wanted), most > 0 && most >= minLikeness*float64(total)
}

// triples yields each run of three bytes of a line, or the whole of a shorter one.
func triples(line string) func(func(string) bool) {
	return func(yield func(string) bool) {
		for i := 0; i < max(len(line)-2, min(len(line), 1)) && yield(line[i:min(i+3, len(line))]); i++ {
		}
	}
}
