package redact

import (
	"slices"
	"strings"
)

// leastGrade is the grade from which a value counts as a secret.
var leastGrade = [...][credential + 1]grade{
	//            noForm, mention, program, setting, credential
	plainName:    {never, never, never, never, never},
	looseName:    {never, never, random, random, random},
	tokenName:    {never, random, coded, varied, words},
	passwordName: {never, random, varied, words, words},
}

// holdsSecret weighs the name, the form and the value against each other.
func (s site) holdsSecret(value string, f form, quoted bool) bool {
	if f == noForm || len(value) < minAssigned && !s.holdsShortPassword(value, f) || strings.HasPrefix(value, "-----") {
		return false
	}
	// A selector such as user.password says what it is, and john.doe does not.
	configured := f == credential || f == setting && s.kind == passwordName
	dottedWords := configured && dotted.all(value) && !hasSuffix(value, ".") && !hasProgramWord(value)
	if !isLiteral(value, quoted || dottedWords) {
		return false
	}
	g := gradeOf(value)
	switch {
	case g < s.leastGrade(value, f):
		return false
	case g == random && (quoted || f == credential):
		return true
	case f >= setting && s.kind == passwordName && isObviousPassword(value):
		// DB_PASSWORD = "db-password" is a constant that names a field.
		return f == credential || !slices.Equal(nameWords(value), nameWords(s.name))
	case f == credential:
		return g > words || !repeatsName(value, s.name)
	case quoted:
		return !isLabel(value, g) && (f == setting || !isNumberedName(value))
	}
	return !isVariable(value, g, f)
}

// holdsShortPassword asks more of a short value, as most variables are short.
func (s site) holdsShortPassword(value string, f form) bool {
	if len(value) < minPassword || s.kind != passwordName || f < setting || !alphanumeric.all(value) {
		return false
	}
	return isOneOf(value, "admin root guest toor") || strings.Contains(value, "123") ||
		f == credential && digits.any(value) && letters.any(value) && !isNumberedName(value)
}

// leastGrade corrects the table for names whose meaning depends on their place.
func (s site) leastGrade(value string, f form) grade {
	least := leastGrade[s.kind][f]
	switch name := strings.ToLower(strings.Trim(s.name, "-")); {
	case s.kind == looseName && s.isVariable() && strings.HasSuffix(name, "_key") && f >= program:
		return [...]grade{program: coded, setting: coded, credential: varied}[f]
	case f == credential:
		return least
	case name == "key" && !s.follows("?", "&") && !s.isFlag():
		return never
	case name == "token" && (f < setting || chosenDigits(value) < 2 || !letters[value[0]]), name == "secret" && f < setting:
		return max(least, coded)
	case name == "pass":
		return max(least, varied)
	}
	return least
}
