package notes

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A sentence is a stretch of a message.
type sentence struct {
	text  string
	words words
	// own has the words that stand outside quotation marks, block quotes and fenced code.
	own words
	// lead has the words of earlier sentences that introduce this one, as with a colon.
	lead words
}

// sentencesOf splits a message, and never inside a quotation.
func sentencesOf(message string) (all []sentence) {
	var lead words
	fenced, restQuoted := false, false
	lines, opensList := joinWrapped(message)
	for i, line := range lines {
		fences := strings.Count(line, "```") + strings.Count(line, "~~~")
		restQuoted = restQuoted || strings.HasPrefix(line, ">>>") || strings.HasPrefix(line, "---") && len(wordsOf(line)) > 0
		if fenced || fences > 0 || restQuoted || strings.HasPrefix(line, ">") {
			all, fenced = append(all, sentence{text: line, words: wordsOf(line)}), fenced != (fences%2 == 1)
			continue
		}
		// After a colon within a line, only the rest of that line is introduced. One
		// that merely joins two clauses does not introduce a rule that is called one.
		var inline, joining words
		for _, s := range split(line) {
			if s.lead = slices.Concat(lead, inline); !lasting.in(s.words) {
				s.lead = slices.Concat(s.lead, joining)
			}
			all = append(all, s)
			if announcing.in(s.own) {
				lead = slices.Concat(lead, s.words)
			}
			head, rest, found := strings.Cut(s.text, ": ")
			if next, _ := utf8.DecodeRuneInString(rest); unicode.IsLower(next) && !hearsay.in(wordsOf(head)) {
				joining = slices.Concat(joining, wordsOf(head))
			} else if found {
				inline = slices.Concat(inline, wordsOf(head))
			}
		}
		if strings.HasSuffix(line, ":") || opensList[i] {
			lead = slices.Concat(lead, all[len(all)-1].words)
		}
	}
	return all
}

// joinWrapped returns a message's lines. One that goes on with the sentence of
// the line before, as in wrapped mail, or with its quotation, is joined to it.
func joinWrapped(message string) (lines []string, opensList map[int]bool) {
	open, inList, opensList := false, false, map[int]bool{}
	for line := range strings.Lines(message) {
		line = strings.TrimSpace(line)
		last := len(lines) - 1
		quoting := last >= 0 && !isBlock(lines[last]) &&
			(strings.Count(lines[last], `"`)%2 == 1 || strings.Count(lines[last], "“") > strings.Count(lines[last], "”"))
		item, listed := cutBullet(line)
		switch {
		case line == "":
		case quoting || open && !listed && !isBlock(line):
			lines[last] += " " + line
		default:
			lines, opensList[last], inList = append(lines, item), listed && !inList, listed
		}
		open = line != "" && !isBlock(line) && !strings.HasSuffix(line, ":")
	}
	return lines, opensList
}

func isBlock(line string) bool {
	return strings.HasPrefix(line, ">") || strings.HasPrefix(line, "---") || strings.Contains(line, "```") || strings.Contains(line, "~~~")
}

func cutBullet(line string) (item string, listed bool) {
	bullet, rest, _ := strings.Cut(line, " ")
	number := strings.TrimRight(bullet, ".)")
	if slices.Contains([]string{"-", "*", "•"}, bullet) || number != bullet && strings.Trim(number, "0123456789") == "" {
		return rest, true
	}
	return line, false
}

func split(line string) (all []sentence) {
	var text, own []rune
	var closer rune
	runes := []rune(line)
	spaceAt := func(i int) bool { return i < 0 || i >= len(runes) || unicode.IsSpace(runes[i]) }
	for i, r := range runes {
		text = append(text, r)
		apostrophe := (r == '\'' || r == '’') && !spaceAt(i+1) && !spaceAt(i-1) && unicode.IsLetter(runes[i+1])
		switch {
		case closer != 0:
			if r == closer && !apostrophe {
				closer, own = 0, append(own, ' ')
			}
		case closerOf(r) != 0 && (r != '\'' || spaceAt(i-1)):
			closer = closerOf(r)
		default:
			own = append(own, r)
		}
		stop := strings.ContainsRune("。！？", r) || strings.ContainsRune(".!?", r) && spaceAt(i+1) && !abbreviated(string(text))
		if stop && closer == 0 || i == len(runes)-1 {
			all = append(all, sentence{text: strings.TrimSpace(string(text)), words: wordsOf(string(text)), own: wordsOf(string(own))})
			text, own = nil, nil
		}
	}
	return all
}

func closerOf(opener rune) rune {
	if i := slices.Index([]rune("\"'`“‘„«「"), opener); i >= 0 {
		return []rune("\"'`”’“»」")[i]
	}
	return 0
}

// abbreviated reports whether a text's last full stop may not be the end of its sentence.
func abbreviated(text string) bool {
	return slices.ContainsFunc([]string{"..", "e.g.", "i.e.", " etc.", " vs."}, func(end string) bool { return strings.HasSuffix(text, end) })
}

// around returns, as one, the whole sentences that a quote lies in.
func around(all []sentence, quote words) (whole sentence, found bool) {
	var flat words
	for _, s := range all {
		flat = append(flat, s.words...)
	}
	from, at := flat.index(quote), 0
	for _, s := range all {
		if from >= 0 && at < from+len(quote) && at+len(s.words) > from {
			if !found {
				whole.lead, found = s.lead, true
			}
			whole.text = strings.TrimSpace(whole.text + " " + s.text)
			whole.words, whole.own = append(whole.words, s.words...), append(whole.own, s.own...)
		}
		at += len(s.words)
	}
	return whole, found
}
