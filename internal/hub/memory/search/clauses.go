package search

import (
	"slices"
	"strings"
)

// Bounds on the work of one search: the clauses of a phrasing, and of all of them.
const maxClauses, maxAllClauses = 24, 64

// A clause is one thing that a query asks for.
type clause struct {
	word string
	// terms are the word's stems, of which one will do, or its parts, which are all needed.
	terms   []string
	needAll bool
}

func (c clause) holds(has func(term string) bool) bool {
	if c.needAll {
		return !slices.ContainsFunc(c.terms, func(term string) bool { return !has(term) })
	}
	return slices.ContainsFunc(c.terms, has)
}

// A clauseSet has a bit for each of a search's clauses.
type clauseSet uint64

func (s clauseSet) has(i int) bool { return s&(1<<i) != 0 }

// clausesOf reads phrasings, and returns which clauses each has. They have no
// syntax, so any text is safe.
func clausesOf(phrasings ...string) (all []clause, sets []clauseSet) {
	sets = make([]clauseSet, len(phrasings))
	for p, phrasing := range phrasings {
		var own []clause
		for _, word := range tellingWords(phrasing) {
			own = append(own, clause{word: word, terms: stemTerms(word, languages)})
			if terms := partTerms(word); terms != nil {
				own = append(own, clause{word, terms, true})
			}
		}
		for _, c := range own[:min(len(own), maxClauses)] {
			i := slices.IndexFunc(all, func(other clause) bool { return slices.Equal(c.terms, other.terms) })
			if i < 0 && len(all) < maxAllClauses {
				i, all = len(all), append(all, c)
			}
			if i >= 0 {
				sets[p] |= 1 << i
			}
		}
	}
	return all, sets
}

// tellingWords leaves out function words, unless there are no others. It takes two
// to show a language other than English, where "die" and "son" mean something.
func tellingWords(text string) []string {
	votes, most := votesOf(text)
	inUse := func(name string) bool {
		return votes[name] == most && (name == englishName || name == "ru" || most > max(votes[englishName], 1))
	}
	var all, telling []string
	seen := map[string]bool{}
	for word := range wordsOf(text) {
		if seen[word] {
			continue
		}
		seen[word], all = true, append(all, word)
		// In capitals, IT and US are names.
		isName := len(word) > 1 && word == strings.ToUpper(word) && text != strings.ToUpper(text)
		if isName || !slices.ContainsFunc(functionWords()[plain(word)], inUse) {
			telling = append(telling, word)
		}
	}
	if len(telling) == 0 {
		return all
	}
	return telling
}
