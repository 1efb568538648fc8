package notes

import (
	"slices"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A request is a person's wish that some Note end.
type request struct {
	sentence string
	// clause is the part of it that asks, and subject the stems there that say which Note. "That no longer applies" has none.
	clause, subject words
	// ids are the Notes that the clause names.
	ids []string
}

// askedToEnd returns the request in a message that a Note end, or else why there is none for sure.
func askedToEnd(r store.Reader, viewer store.Viewer, message record.Trigger, note record.Note) (_ request, doubt string, _ error) {
	requests := requestsIn(message.Text, wordsOf(note.Text))
	if len(requests) == 0 || predates(message, note) {
		return request{}, "the message does not plainly ask to end " + note.ID, nil
	}
	others, err := inForce(r, viewer)
	if err != nil {
		return request{}, "", err
	}
	others = slices.DeleteFunc(others, func(other record.Note) bool { return other.ID == note.ID })
	before, err := store.All(r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.thread_id = $1 AND t.seq < $2 AND t.kind IN ($3, $4, $5) AND t.private_to IN ('', $6) ORDER BY t.seq DESC LIMIT 2`,
		message.ThreadID, message.Seq, record.KindMessage, record.KindReply, record.KindReport, viewer)
	if err != nil {
		return request{}, "", err
	}
	for _, asked := range requests {
		if asked.means(note, others, append([]record.Trigger{message}, before...)) {
			return asked, "", nil
		}
	}
	return request{}, "the message may mean something other than " + note.ID, nil
}

// meantToEnd returns the Note that a text, which names none to replace, asks to end in a message's words.
func meantToEnd(r store.Reader, viewer store.Viewer, text string, messages []record.Trigger) (string, error) {
	standing, err := inForce(r, viewer)
	if err != nil || len(standing) == 0 {
		return "", err
	}
	subject := subjectOf(wordsOf(text))
	fit := func(n record.Note) int {
		return subject.among(wordsOf(n.Text).telling()) + len(subject)*strings.Count(text, n.ID)
	}
	best := slices.MaxFunc(standing, func(a, b record.Note) int { return fit(a) - fit(b) })
	if len(requestsIn(text, wordsOf(best.Text))) == 0 {
		return "", nil
	}
	for _, message := range messages {
		if _, doubt, err := askedToEnd(r, viewer, message, best); err != nil || doubt == "" {
			return best.ID, err
		}
	}
	return "", nil
}

// means reports whether a request fits a Note, and none of the others as well. Talk is the message and what came before, latest first.
func (asked request) means(note record.Note, others []record.Note, talk []record.Trigger) bool {
	if len(asked.ids) > 0 {
		return slices.Contains(asked.ids, note.ID)
	}
	if len(asked.subject) > 0 {
		fit := func(n record.Note) int { return asked.subject.among(wordsOf(n.Text).telling()) }
		own := fit(note)
		// "No longer applies" can only be about a rule, so half of the words will do.
		enough := 2*own > len(asked.subject) || 2*own == len(asked.subject) && lapsed.in(asked.clause)
		return enough && !slices.ContainsFunc(others, func(other record.Note) bool { return fit(other) >= own })
	}
	// "That" is the one Note that was spoken of last.
	for _, t := range talk {
		if t.Outside || t.SecondHand {
			return false
		}
		said := wordsOf(record.Head(t.Text, 2*MaxText)).telling()
		spokenOf := func(n record.Note) bool {
			stems := wordsOf(n.Text).telling()
			return strings.Contains(t.Text, n.ID) || stems.among(said) >= 2 && 2*stems.among(said) > len(stems)
		}
		if other := slices.ContainsFunc(others, spokenOf); other || spokenOf(note) {
			return !other
		}
	}
	return false
}

// maxRead bounds the sentences of a message that are searched for a request.
const maxRead = 40

// requestsIn returns what a message asks to end, in the sender's own words and with no ifs. The Note's words may be among them.
func requestsIn(message string, note words) (all []request) {
	if vocabulary("kidding,joking").in(wordsOf(message)) {
		return nil
	}
	const ending = dropping + "," + lapsed + "," + over
	sentences := sentencesOf(message)
	for _, s := range sentences[:min(len(sentences), maxRead)] {
		_, end := ending.find(s.own)
		if end == 0 || len(s.text) > MaxText || strings.ContainsAny(s.text, "?？") && !polite.in(s.own) {
			continue
		}
		rest := slices.DeleteFunc(s.own.without(lapsed).without(aNote).without(polite), func(word string) bool {
			return slices.Contains(note, word) && !hedging.has(word)
		})
		start, _ := ending.find(s.words)
		if (hedging + "," + hearsay + "," + passing).in(rest) || !ownLead(s, start) {
			continue
		}
		for _, clause := range clausesOf(s.text) {
			if asked, ok := requestOf(clause, note); ok {
				asked.sentence = s.text
				all = append(all, asked)
			} else if said := wordsOf(clause); len(said) > 1 && slices.ContainsFunc(said, denies) {
				break // it may bear on the next clause
			}
		}
	}
	return all
}

func clausesOf(sentence string) []string {
	breaks := strings.NewReplacer(",", "\n", ";", "\n", "，", "\n", "、", "\n", "—", "\n", " - ", "\n", " because ", "\n", " and ", "\n")
	return strings.Split(breaks.Replace(sentence), "\n")
}

// requestOf reads one clause: "forget" with a word for a Note or with the Note itself, or "no longer applies".
func requestOf(clause string, note words) (asked request, ok bool) {
	asked.clause = wordsOf(clause)
	for _, id := range record.IDsIn(clause) {
		if record.NotePrefix.Names(id) {
			asked.ids, clause = append(asked.ids, id), strings.ReplaceAll(clause, id, " note ")
		}
	}
	said, stems := wordsOf(clause).without(polite), note.telling()
	from, to := verbOf(said, stems)
	if to == 0 {
		return asked, false
	}
	// The Note's own "never" may follow a word for it. Some languages put their "not" right after the verb, or last.
	_, named := aNote.find(said[:from])
	lead := said[:from]
	if named > 0 && note.negated() {
		lead = slices.Concat(said[:named], said[max(named, from-1):from])
	}
	tail := slices.Concat(said[to:min(to+1, len(said))], said[max(to, len(said)-1):])
	if slices.ContainsFunc(lead, denies) || slices.ContainsFunc(tail, denies) && !slices.Equal(said[to:], note) {
		return asked, false
	}
	rest := slices.Concat(said[:from], said[to:])
	asked.subject = subjectOf(rest)
	// "Remove the rule from the README" is about a file.
	if len(asked.ids) > 0 || slices.ContainsFunc(rest, vocabulary("from,in").has) {
		return asked, asked.subject.among(stems) == len(asked.subject)
	}
	return asked, true
}

// verbOf returns where a clause has words that can end a Note with these stems. With none, both are zero.
func verbOf(said, stems words) (from, to int) {
	if from, to = lapsed.find(said); to > 0 {
		return from, to
	}
	if from, to = over.find(said); to > 0 {
		if subject := subjectOf(said.without(over)); aNote.in(said) && subject.among(stems) == len(subject) {
			return from, to
		}
	}
	from, to = dropping.find(said)
	that := said[from:].index(words{"forget", "that"}) == 0
	spelt := (that || len(stems) >= 3) && stems.among(said.telling()) == len(stems)
	if !commands(said[:from], stems) || !aNote.in(said) && !spelt && (!that || to+1 < len(said)) {
		return 0, 0
	}
	return from, to
}

// commands reports whether the words before a verb leave it a command. "I forget the rule" is none.
func commands(lead, note words) bool {
	subject := subjectOf(lead)
	return subject.among(note) == len(subject) && !slices.ContainsFunc(lead, vocabulary("i,we,you,always").has)
}

func subjectOf(said words) words {
	idle := func(word string) bool { return aNote.has(word) || small.has(word) || denies(word) }
	return slices.DeleteFunc(slices.Clone(said.without(aNote)), idle).telling()
}

func denies(word string) bool { return words{word}.negated() || denying.has(word) }
