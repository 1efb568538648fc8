package notes

import (
	"slices"
	"strings"
)

const notFound = "its quote is not in a message that it cites"

// ground returns the words that a message puts in force for a Note, or else why
// it puts none. They are always the person's: the whole sentences that the quote
// lies in, or the Note's text if that is those sentences less a "please".
func ground(message, quote, text string) (binding, doubt string) {
	note := wordsOf(text)
	said, found := around(sentencesOf(message), wordsOf(quote))
	if !found {
		return "", notFound
	}
	// What leads up to the Note's words can turn them round, or make them somebody else's.
	stems := note.telling()
	start := slices.IndexFunc(said.words, func(word string) bool { return slices.Contains(stems, stem(word)) })
	before := slices.Concat(said.lead, said.words[:max(start, 0)]).without(reminding)
	meant := said.words.without(reminding)
	if strings.HasPrefix(strings.ToLower(said.text), "no, ") { // an answer to something else
		before, meant = before.without("no"), meant.without("no")
	}
	everything := wordsOf(message)
	switch {
	case len(said.text) > MaxText:
		return "", "the quoted sentence is too long for a Note"
	case len(wordsOf(quote).telling()) < 2:
		return "", "its quote is too short to state anything"
	case 2*note.shared(said.words) <= len(stems):
		return "", "the quoted sentence does not say what it says"
	case note.shared(said.own) == 0 || hearsay.in(before) || !ownLead(said, start):
		return "", "the person may only have quoted or pasted those words"
	case before.negated() || turnsRound(meant, note.without(reminding)):
		return "", "it drops or adds a negation"
	case strings.ContainsAny(said.text, "?？") && !lasting.in(said.words) &&
		!vocabulary("can you always,could you always,please always").in(said.words):
		return "", "the person asked a question"
	case (passing.in(said.words) || passing.in(everything) && !revision.in(said.words)) && !passing.in(note),
		universal.in(note) && !note.negated() && !universal.in(said.words) && !lasting.in(everything):
		return "", "the person may have meant it for one occasion"
	case isAllOf(said, text):
		return text, ""
	}
	return said.text, ""
}

// ownLead reports whether all that introduces a sentence's words from start on,
// with a colon, announces a rule. Anything else may announce a pasted text.
func ownLead(said sentence, start int) bool {
	lead := said.lead
	for i := range len(said.text) {
		if head := said.text[:i]; strings.HasPrefix(said.text[i:], ": ") && len(wordsOf(head)) <= start {
			lead = slices.Concat(said.lead, wordsOf(head))
		}
	}
	return filler.covers(lead) || lasting.in(lead) || len(said.lead) == 0 && lead[0] == "for"
}

// turnsRound reports whether a Note adds a negation, or drops one that bears on its words.
func turnsRound(said, note words) bool {
	if note.negated() == said.negated() {
		return false
	}
	return note.negated() || negatesAny(said, note.telling()) && !vocabulary("instead of,rather than").in(note)
}

// negatesAny reports whether one of the stems follows a negation. "Use tabs, not
// spaces" does not negate "Use tabs".
func negatesAny(said, stems words) bool {
	first := slices.IndexFunc(said, func(word string) bool { return words{word}.negated() })
	return stems.shared(said[first+1:]) > 0
}

// isAllOf reports whether a text is what was said, to the last sign, but for
// case, a full stop, and filler at either end.
func isAllOf(said sentence, text string) bool {
	plain := func(text string) string {
		return strings.ToLower(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "’", "'"))
	}
	before, after, found := strings.Cut(plain(said.text), strings.TrimRight(plain(text), ".!"))
	return found && said.words.index(wordsOf(text)) >= 0 && filler.covers(wordsOf(before)) && filler.covers(wordsOf(after))
}

// concerns reports whether the words that come into force are a new ruling on a
// Note's subject, as they must be to end it. A request that touches on it is not.
func concerns(said, noteText string) bool {
	var own words
	for _, s := range sentencesOf(said) {
		own = append(own, s.own...)
	}
	old := wordsOf(noteText)
	shared := old.shared(own)
	if own.negated() && old.negated() && shared == 1 {
		shared = 0
	}
	rules := own.negated() || stating.in(own) || universal.in(own) || lasting.in(own)
	return shared >= 2 && 2*shared >= len(old.telling()) && rules || shared >= 1 && revision.in(own)
}
