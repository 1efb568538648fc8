package redact

import (
	"slices"
	"strings"
	"sync"
)

// A grade is how unlike the words of a program a value looks.
type grade int

const (
	words  grade = iota // swordfish, refresh_token, sha256
	varied              // hunter2, P@ssword, correct-horse-battery
	coded               // long, with several digits
	random
	never // above any value's grade
)

const minRandomRun = 12

var (
	hexDigits = oneOf(digitChars + "abcdefABCDEF")
	symbols   = oneOf("!@#$%^&*+?~")
)

func gradeOf(value string) grade {
	if isRandom(value) {
		return random
	}
	if strings.Contains(value, " ") {
		return words
	}
	switch n := chosenDigits(value); {
	case n >= 3 && len(value) >= minRandom && letters.any(value):
		return coded
	case n > 0, symbols.any(value), strings.HasSuffix(value, "="), isPhrase(value, "-", 3):
		return varied
	}
	return words
}

// mixed reports whether text has both letters and digits, as random text has.
func mixed(text string) bool { return digits.any(text) && letters.any(text) }

// chosenDigits leaves out the digits of terms such as sha256 and v2, but not the
// one in s3cret.
func chosenDigits(value string) int {
	n, last := 0, ""
	for _, word := range nameWords(value) {
		if digits[word[0]] && (!isTerm(last, word) || contains(value, "s3cr", "S3cr", "s3cu", "S3cu")) {
			n += len(word)
		}
		last = word
	}
	return n
}

func isTerm(word, number string) bool {
	return isOneOf(word+number, "v1 v2 v3 v4 s3 ec2 k8 i18 oauth1 oauth2 auth0 http2 ipv4 ipv6 md5 x509 ed25519 pbkdf2 argon2 win32") ||
		isOneOf(word, "sha base utf int uint float pkcs aes rsa hs rs es") && len(number) <= 4
}

// isPhrase recognises plain words that say nothing about programs.
func isPhrase(value, separator string, least int) bool {
	parts := strings.Split(value, separator)
	return len(parts) >= least && !slices.ContainsFunc(parts, func(part string) bool {
		return len(part) < 3 || !letters.all(part) || isProgramWord(strings.ToLower(part))
	})
}

// isRandom recognises a value that holds hex, a UUID, or letters and digits in
// an order that no words have.
func isRandom(value string) bool {
	var allPairs, allRough int
	for run := range strings.FieldsFuncSeq(value, func(r rune) bool { return r > 127 || !alphanumeric[r] }) {
		rough := roughPairs(run)
		if len(run) >= minRandomRun && (isHex(run) || isRough(rough, len(run)-1)) {
			return true
		}
		allPairs, allRough = allPairs+len(run)-1, allRough+rough
	}
	isUUID := len(value) == 36 && hexDigits.count(value) == 32 && strings.Count(value, "-") == 4
	return isUUID || allPairs >= minRandomRun && isRough(allRough, allPairs) && !strings.Contains(value, " ")
}

// isHex leaves out numbers as short as times and counts.
func isHex(run string) bool { return hexDigits.all(run) && (letters.any(run) || len(run) >= minRandom) }

// Names in programs have up to a third of rough pairs, and random text over two.
func isRough(rough, pairs int) bool { return rough*100 >= pairs*45 }

// followers has, for each letter, those that often come next in words.
var followers = sync.OnceValue(func() (table [26]string) {
	for entry := range strings.FieldsSeq(commonPairs) {
		table[entry[0]-'a'] = entry[1:]
	}
	return table
})

// roughPairs counts the neighbours in a run of letters and digits that would
// not be neighbours in a word or a number.
func roughPairs(run string) int {
	n, followers := 0, followers()
	for i := 1; i < len(run); i++ {
		a, b := run[i-1], run[i]
		if digits[a] != digits[b] || letters[a] && a != b && (smalls[a] && capitals[b] || strings.IndexByte(followers[(a|' ')-'a'], b|' ') < 0) {
			n++
		}
	}
	return n
}
