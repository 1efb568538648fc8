package search

import (
	"io"
	"maps"
	"slices"
	"strings"

	"earshot/internal/record"
)

// The index has at most so many different words of one record, and so many terms for them.
const MaxWords, maxTerms = 20_000, 50_000

// anyShape stands for the shape of a skipped word where there were too many to name.
const anyShape = "*"

// A vocabulary is the different words of one record. When they are too many, those of
// the most crowded shape give way: a log's million request numbers, and not its one error.
type vocabulary struct {
	// kept says of each word whether it is in the record's text, and not only in its log.
	kept    map[string]bool
	byShape map[string][]string
	// quota is the most words of one shape.
	quota   int
	skipped map[string]bool
}

func vocabularyOf(d document) (*vocabulary, error) {
	v := &vocabulary{kept: map[string]bool{}, byShape: map[string][]string{}, quota: MaxWords, skipped: map[string]bool{}}
	v.add(d.sender+"\n"+d.title+"\n"+d.text, true)
	if d.openLog == nil {
		return v, nil
	}
	log, err := d.openLog()
	if err != nil {
		return nil, err
	}
	// A log's end says most, so it is first in line for room.
	const end = 64 << 10
	add := func(p passage) bool { v.add(p.text, false); return true }
	if log.Size() > 4*end {
		if err := eachPassage(io.NewSectionReader(log, log.Size()-end, end), nil, add); err != nil {
			return nil, err
		}
	}
	return v, eachPassage(log.SectionReader, nil, add)
}

func (v *vocabulary) add(text string, inText bool) {
	for word := range wordsOf(text) {
		if _, known := v.kept[word]; known {
			continue
		}
		switch shape := shapeOf(word); {
		case len(v.byShape[shape]) >= v.quota:
			v.skip(shape)
		case len(v.kept) >= MaxWords && !v.makeRoom():
			v.skipped[anyShape] = true
		default:
			// A word is cloned so that it does not hold on to its line.
			word, shape = strings.Clone(word), strings.Clone(shape)
			v.kept[word], v.byShape[shape] = inText, append(v.byShape[shape], word)
		}
	}
}

func (v *vocabulary) skip(shape string) {
	if !v.skipped[shape] {
		v.skipped[strings.Clone(shape)] = true
	}
}

func (v *vocabulary) makeRoom() bool {
	for len(v.kept) >= MaxWords && v.quota > 1 {
		v.quota = v.quota * 7 / 8
		for shape, words := range v.byShape {
			if len(words) <= v.quota {
				continue
			}
			for _, word := range words[v.quota:] {
				delete(v.kept, word)
			}
			v.byShape[shape], v.skipped[shape] = words[:v.quota], true
		}
	}
	return len(v.kept) < MaxWords
}

// terms returns what the record is found by, and what tells a search that a word was skipped.
// Its length counts a word once, however many languages have a stem for it.
func (v *vocabulary) terms(in []*language) (terms []string, length int) {
	set, stems := map[string]bool{}, map[string]bool{}
	for _, word := range slices.Sorted(maps.Keys(v.kept)) {
		if len(set) >= maxTerms {
			v.skipped[anyShape] = true
			break
		}
		var own []*language
		if v.kept[word] {
			own = in
		}
		found := wordTerms(word, own)
		for _, term := range found {
			set[term] = true
		}
		stems[found[0]] = true
	}
	for shape := range v.skipped {
		set[skippedTerm(shape)] = true
		for _, part := range parts(shape) {
			if strings.Contains(part, "0") {
				set[skippedTerm(shapeOf(part))] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(set)), len(stems)
}

// A likeness tells near-duplicates.
type likeness struct {
	// family is the same for records that differ only in numbers, hashes and IDs.
	family int64
	// sketch has a bit for each word of a short record, and none for a long one.
	sketch [2]int64
}

func (v *vocabulary) likeness(d document) (l likeness) {
	const short = 60
	sum, words := hash(d.privateTo)+uint64(d.voice), 0
	for shape := range v.byShape {
		if strings.ContainsAny(shape, "0#") || len(record.IDsIn(shape)) > 0 {
			continue
		}
		h := hash(shape)
		sum, words = sum+h, words+1
		l.sketch[h%2] |= 1 << (h / 2 % 64)
	}
	if l.family = int64(sum); words > short { //nolint:gosec // A hash may wrap.
		l.sketch = [2]int64{}
	}
	return l
}
