package search

import (
	"hash/fnv"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

const (
	// maxWord is the most bytes in a word that is stemmed or split.
	maxWord = 80
	// maxClauses bounds the work of one query.
	maxClauses = 24
)

// term is what the databases hold of a word. A hash needs no quoting in either,
// has one length, and leaves no fragment of the word in an index page.
func term(word string) string {
	hash := fnv.New64a()
	hash.Write([]byte(word))
	return strconv.FormatUint(hash.Sum64()%(1<<51), 36)
}

// No word holds a colon, so these cannot be had by writing them.
func threadTerm(id string) string   { return term("thread:" + id) }
func authorTerm(name string) string { return term("author:" + strings.ToLower(name)) }

// termsOf returns a text's terms, once each. An identifier gives itself and its
// parts; a script without spaces gives each character and each pair.
func termsOf(text string) (terms []string) {
	words, seen := map[string]bool{}, map[string]bool{}
	add := func(word string) {
		if !seen[word] {
			seen[word], terms = true, append(terms, term(word))
		}
	}
	for word, unspaced := range wordsOf(text) {
		if words[word] {
			continue
		}
		words[word] = true
		var pieces []string
		if unspaced {
			pieces = append(strings.Split(word, ""), pairs(word)...)
		} else {
			pieces = append(parts(word), stem(word))
		}
		for _, piece := range pieces {
			add(piece)
		}
	}
	return terms
}

// A clause is one thing that a query asks for: terms that must all be there.
type clause []string

// clausesOf reads a query. It has no syntax, so any text is safe.
func clausesOf(text string) []clause {
	var specific, common []clause
	add := func(to *[]clause, words ...string) {
		var c clause
		for _, word := range words {
			c = append(c, term(word))
		}
		if len(c) > 0 && len(*to) < maxClauses && !slices.ContainsFunc(*to, func(other clause) bool { return slices.Equal(c, other) }) {
			*to = append(*to, c)
		}
	}
	for word, unspaced := range wordsOf(text) {
		switch {
		case unspaced && utf8.RuneCountInString(word) > 1:
			for _, pair := range pairs(word) {
				add(&specific, pair)
			}
		case english.IsStopWord(strings.ToLower(word)):
			add(&common, stem(word))
		default:
			add(&specific, stem(word))
			add(&specific, parts(word)...)
		}
	}
	if len(specific) == 0 {
		return common
	}
	return specific
}

// wordsOf yields each word without its accents, and whether it is a run of a
// script that has no spaces.
func wordsOf(text string) iter.Seq2[string, bool] {
	const gap, spaced, unspaced = 0, 1, 2
	return func(yield func(string, bool) bool) {
		text := fold(text) + " "
		start, current := 0, gap
		for i, r := range text {
			class := gap
			if r >= 0xE00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
				unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)) {
				class = unspaced
			} else if r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
				class = spaced
			}
			if class == current {
				continue
			}
			if word := strings.Trim(text[start:i], "_"); current != gap && word != "" && !yield(word, current == unspaced) {
				return
			}
			start, current = i, class
		}
	}
}

// unaccented spells the letters that Unicode does not decompose.
var unaccented = strings.NewReplacer("ß", "ss", "æ", "ae", "Æ", "Ae", "œ", "oe", "Œ", "Oe", "ø", "o", "Ø", "O",
	"ł", "l", "Ł", "L", "đ", "d", "Đ", "D", "ı", "i", "ς", "σ")

func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return text
	}
	return unaccented.Replace(norm.NFC.String(strings.Map(func(r rune) rune {
		// Marks from here on make other letters, as in Devanagari and kana.
		if r < 0x900 && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(text))))
}

// stem gives ErrConnReset and ERR_CONN_RESET one form, and retries and retried
// another.
func stem(word string) string {
	word = strings.ToLower(strings.ReplaceAll(word, "_", ""))
	if len(word) > maxWord || strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return word
	}
	return english.Stem(word, true)
}

// parts returns the stemmed words of an identifier, and none for a plain word.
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
	for i, part := range all {
		all[i] = stem(part)
	}
	return all
}

func pairs(run string) (all []string) {
	runes := []rune(run)
	for i := 1; i < len(runes); i++ {
		all = append(all, string(runes[i-1:i+1]))
	}
	return all
}
