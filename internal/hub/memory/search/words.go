package search

import (
	"hash/fnv"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxWord is the most bytes in a word that is stemmed or split.
const maxWord = 80

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	// FNV's last byte reaches few bits.
	sum := h.Sum64() * 0x9e3779b97f4a7c15
	return sum ^ sum>>32
}

// term is what the databases hold of a word. A hash needs no quoting in either,
// takes eight letters at most, and leaves no fragment of the word in an index page.
func term(word string) string { return strconv.FormatUint(hash(word)%(1<<41), 36) }

// No word holds a colon, so these cannot be had by writing them.
func threadTerm(id string) string     { return term("thread:" + id) }
func authorTerm(name string) string   { return term("author:" + strings.ToLower(name)) }
func skippedTerm(shape string) string { return term("skipped:" + shape) }

// firstTerm marks the first document of a family, among talk or among the rest.
func firstTerm(talk bool) string { return term("first:" + strconv.FormatBool(talk)) }

// wordsOf yields each word. A script that has no spaces gives each pair of characters.
func wordsOf(text string) iter.Seq[string] {
	const gap, spaced, unspaced = 0, 1, 2
	return func(yield func(string) bool) {
		text := norm.NFKC.String(text) + " "
		start, current := 0, gap
		for i, r := range text {
			class := gap
			if hasNoSpaces(r) {
				class = unspaced
			} else if r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r) {
				class = spaced
			}
			if class == current {
				continue
			}
			word := strings.Trim(text[start:i], "_")
			if current == spaced && word != "" && !yield(word) || current == unspaced && !eachPair([]rune(word), yield) {
				return
			}
			start, current = i, class
		}
	}
}

func hasNoSpaces(r rune) bool {
	return r >= 0xE00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar))
}

func eachPair(run []rune, yield func(string) bool) bool {
	for i := range max(len(run)-1, 1) {
		if !yield(string(run[i:min(i+2, len(run))])) {
			return false
		}
	}
	return true
}

// wordTerms returns what a word is found by: its stems, the parts of an identifier,
// and each character of a pair.
func wordTerms(word string, in []*language) []string {
	terms := append(stemTerms(word, in), partTerms(word)...)
	if first, size := utf8.DecodeRuneInString(word); hasNoSpaces(first) && size < len(word) {
		terms = append(terms, term(plain(word[:size])), term(plain(word[size:])))
	}
	return terms
}

func partTerms(word string) (terms []string) {
	for _, part := range parts(word) {
		terms = append(terms, term(englishStem(plain(part))))
	}
	return terms
}

// unaccented spells the letters that Unicode does not decompose.
var unaccented = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ı", "i", "ς", "σ")

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// plain gives Café and cafe one form, and ErrConnReset and ERR_CONN_RESET another.
func plain(word string) string {
	if word = strings.ToLower(strings.ReplaceAll(word, "_", "")); isASCII(word) {
		return word
	}
	return unaccented.Replace(norm.NFC.String(strings.Map(func(r rune) rune {
		// Marks from here on make other letters, as in Devanagari and kana.
		if r < 0x900 && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(word))))
}

// parts returns the words of an identifier, and none for a plain word.
func parts(word string) (all []string) {
	if len(word) > maxWord {
		return nil
	}
	for piece := range strings.FieldsFuncSeq(word, func(r rune) bool { return r == '_' }) {
		runes, start := []rune(piece), 0
		for i := 1; i < len(runes); i++ {
			// The second case parts HTTP from Server, and leaves URLs whole.
			if unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || i+2 < len(runes) && unicode.IsLower(runes[i+1])) {
				all, start = append(all, string(runes[start:i])), i
			}
		}
		all = append(all, string(runes[start:]))
	}
	if len(all) < 2 {
		return nil
	}
	return all
}

// shapeOf is what words share that differ only in their numbers. Hashes and
// IDs have one shape, and a word of letters is its own.
func shapeOf(word string) string {
	const code = "#"
	if !strings.ContainsAny(word, "0123456789") {
		if len(word) > maxWord {
			return code
		}
		return word
	}
	var shape []byte
	numbers := 0
	for _, c := range []byte(strings.ToLower(word)) {
		if c < '0' || c > '9' {
			shape = append(shape, c)
		} else if len(shape) == 0 || shape[len(shape)-1] != '0' {
			shape, numbers = append(shape, '0'), numbers+1
		}
	}
	if numbers > 2 || len(word) > maxWord || strings.Trim(string(shape), "0abcdef") == "" && len(word) > 6 {
		return code
	}
	return string(shape)
}
