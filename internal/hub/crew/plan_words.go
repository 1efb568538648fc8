package crew

import (
	"slices"
	"strings"

	"earshot/internal/lazy"
)

// Where these patterns are in doubt, the work is held back.
var (
	// Only a denial that reaches the plan itself counts: "no code yet - plan first" asks for one.
	planFirst = lazy.Regexp(`(\b(?:not|don.?t|no|never|without|skip) (?:(?:need|have|want|bother|to|for|with|make|do|a|any|the) )*)?` +
		`\bplan(?: it| this| that)?[\s-]+first\b`)

	// noise is a quoted line, what a phone adds to a mail, a mention, or the colour of an emoji.
	noise = lazy.Regexp(`(?im)^>.*|^(?:sent from my \w+|get outlook for \w+)\s*$|\B@[\w-]+|:skin-tone-\d:|[\x{1F3FB}-\x{1F3FF}\x{FE0F}]`)
	// A signature follows a sign-off, and has only names, numbers and addresses.
	signature = lazy.Regexp(`\n(?i:--|best|cheers|sincerely|thank you|(?:(?:many|best|kind|warm) )?(?:thanks|regards|wishes))[,.!]?[ \r]*` +
		`(?:\n(?:(?:[^\s\p{Ll}]\S*|\S+[@.]\S+|of|and|at|the|for)(?:[ \r]+|(?m:$)))*)*$`)
	objection = lazy.Regexp(`(?i)\?|\b(?:but|no|not|don.?t|never|only|except|wait|stop|hold|p\.?s)\b`)
	question  = lazy.Regexp(`^is |please (?:approve|agree)`)
	word      = lazy.Regexp(`\+?[\p{L}\p{N}][\p{L}\p{N}']*|[^\s.,!:;*_"“”\x60)–—-]`)
)

func asksForPlan(text string) bool {
	text = strings.NewReplacer("*", "", "_", " ").Replace(strings.ToLower(text))
	return slices.ContainsFunc(planFirst().FindAllStringSubmatch(text, -1), func(match []string) bool { return match[1] == "" })
}

// IsPlainYes holds for a message that says yes and nothing else. One with a
// condition or a question in it goes back to the Worker, which has to ask again.
func IsPlainYes(text, author string) bool {
	const (
		yes = " y yes yep yup yeah ok okay sure agree agreed approve approved lgtm go proceed good fine great perfect do ship " +
			"+1 thumbsup 👍 ✅ "
		filler = " hi hello ahead it that this the plan with to me i looks sounds is all and please thanks for let's that's on "
	)
	text = noise().ReplaceAllString(text, "")
	if found := signature().FindString(text); !objection().MatchString(found) {
		text = strings.TrimSuffix(text, found)
	}
	words := wordsOf(text)
	if name := wordsOf(author); len(name) > 0 && strings.HasSuffix(strings.ToLower(strings.TrimSpace(text)), "\n"+name[0]) {
		words = words[:len(words)-1]
	}
	isYes := func(w string) bool { return strings.Contains(yes, " "+w+" ") }
	isOther := func(w string) bool { return !isYes(w) && !strings.Contains(filler, " "+w+" ") }
	return slices.ContainsFunc(words, isYes) && !slices.ContainsFunc(words, isOther) && !question().MatchString(strings.Join(words, " "))
}

func wordsOf(text string) []string {
	return word().FindAllString(strings.NewReplacer("’", "'", "thank you", "thanks").Replace(strings.ToLower(text)), -1)
}
