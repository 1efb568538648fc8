package search

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/danish"
	"github.com/blevesearch/snowballstem/dutch"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/french"
	"github.com/blevesearch/snowballstem/german"
	"github.com/blevesearch/snowballstem/italian"
	"github.com/blevesearch/snowballstem/norwegian"
	"github.com/blevesearch/snowballstem/portuguese"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/blevesearch/snowballstem/spanish"
	"github.com/blevesearch/snowballstem/swedish"
	"github.com/blevesearch/snowballstem/turkish"
)

// A language is one besides English. Every word has its English stem, as code and
// logs are English in any team, and also its stem in each language that its text may
// be in. A query is too short to tell, so it asks for its stems in all of them.
type language struct {
	name   string
	script *unicode.RangeTable
	stem   func(*snowballstem.Env) bool
	// endings respells those that the stemmer misses, or knows only with their accents.
	endings [][2]string
}

var languages = []*language{
	{"pt", unicode.Latin, portuguese.Stem, [][2]string{
		{"coes", "ção"}, {"cao", "ção"}, {"oes", "ão"}, {"ao", "ão"}, {"ncia", "nte"}, {"ncias", "nte"}, {"ns", "m"}, {"veis", "vel"},
	}},
	{"es", unicode.Latin, spanish.Stem, [][2]string{{"cion", "ción"}}},
	{"fr", unicode.Latin, french.Stem, [][2]string{{"ees", "ées"}, {"ee", "ée"}}},
	{"de", unicode.Latin, german.Stem, nil},
	{"it", unicode.Latin, italian.Stem, nil},
	{"nl", unicode.Latin, dutch.Stem, nil},
	{"sv", unicode.Latin, swedish.Stem, nil},
	{"da", unicode.Latin, danish.Stem, nil},
	{"no", unicode.Latin, norwegian.Stem, nil},
	{"tr", unicode.Latin, turkish.Stem, nil},
	{"ru", unicode.Cyrillic, russian.Stem, nil},
}

const englishName = "en"

var (
	//go:embed function_words.txt
	functionWordLines string
	//go:embed irregular_words.txt
	irregularWordLines string

	// functionWords has the languages in which a word means little by itself.
	functionWords = sync.OnceValue(func() map[string][]string { return headsOf(functionWordLines) })
	// irregularWords has "break" for "broke".
	irregularWords = sync.OnceValue(func() map[string][]string { return headsOf(irregularWordLines) })
)

// headsOf reads lines of a head and its words.
func headsOf(lines string) map[string][]string {
	heads := map[string][]string{}
	for line := range strings.Lines(lines) {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			for _, word := range words[1:] {
				heads[plain(word)] = append(heads[plain(word)], words[0])
			}
		}
	}
	return heads
}

// votesOf counts the different function words of each language at the start of a text.
func votesOf(text string) (votes map[string]int, most int) {
	const enough = 4000
	votes, seen := map[string]int{}, map[string]bool{}
	for word := range wordsOf(text[:min(len(text), enough)]) {
		if word = plain(word); !seen[word] {
			seen[word] = true
			for _, name := range functionWords()[word] {
				votes[name]++
				most = max(most, votes[name])
			}
		}
	}
	return votes, most
}

// languagesOf returns those that a text may be in. If it is a few words that
// show none, and a person's, that is all of them.
func languagesOf(text string, v voice) []*language {
	const few = 120
	votes, most := votesOf(text)
	return slices.DeleteFunc(slices.Clone(languages), func(l *language) bool {
		switch n := votes[l.name]; {
		case l.script != unicode.Latin:
			return false
		case most == 0:
			return v == machine || len(text) > few
		default:
			// A language can also be a good part of an English text.
			return n < most && (n < 3 || votes[englishName] < most && n < most-1)
		}
	})
}

func stemWith(stem func(*snowballstem.Env) bool, word string) string {
	env := snowballstem.NewEnv(word)
	stem(env)
	return env.Current()
}

func isAll(script *unicode.RangeTable, word string) bool {
	return len(word) <= maxWord && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.Is(script, r) })
}

// englishStem takes a word that is [plain].
func englishStem(word string) string {
	if !isASCII(word) || !isAll(unicode.Latin, word) {
		return word
	}
	if regular := irregularWords()[word]; regular != nil {
		word = regular[0]
	}
	return stemWith(english.Stem, word)
}

// stemTerms returns a word's English stem first. Those of other languages carry their
// language's name, so that no stemmer confuses the words of another.
func stemTerms(word string, in []*language) []string {
	bare, lower := plain(word), strings.ToLower(word)
	terms := []string{term(englishStem(bare))}
	for _, l := range in {
		if len(bare) < 3 || !isAll(l.script, lower) || parts(word) != nil {
			continue
		}
		// People leave accents out, and a stemmer goes by them.
		for _, spelling := range slices.Compact([]string{lower, l.respell(bare)}) {
			terms = append(terms, term(l.name+":"+plain(stemWith(l.stem, spelling))))
		}
	}
	return slices.Compact(terms)
}

func (l *language) respell(word string) string {
	for _, ending := range l.endings {
		if start, ends := strings.CutSuffix(word, ending[0]); ends {
			return start + ending[1]
		}
	}
	return word
}
