package redact

import "strings"

const (
	// strongChars random characters are 64 bits or more, even in hex.
	strongChars = 16
	// strongDigits is the same for digits alone.
	strongDigits = 20
	// strongInToken is enough where they are most of one long token.
	strongInToken = 11
	// randomWord is the fewest in one word that tell a key from a name.
	randomWord = 10
	// It takes this many characters in a row to see a pattern.
	stretch, longStretch = 4, 6
)

// commonPairs has each letter, and then those that often follow it in words.
const commonPairs = " abcdgiklmnprstuvy baeilorsuy cacehiklortu dadeimorsuy eacdefgilmnprstvwxy faefilortu gaeghilnoru haeiortu" +
	" iacdefglmnoprstvz jaeou kaeis ladeilostuy mabeimopuy nacdeginostuy oabcdfgklmnoprstuvw paehiloprtu qu" +
	" racdeiklmnorstuvy sacehiklmopstuw taehilorstuy uabcegilmnprst vaeio waehino xpt yeos zae "

// walks has the runs that fingers and counting make.
const walks = "abcdefghijklmnopqrstuvwxyz 01234567890 9876543210 qwertyuiop asdfghjkl zxcvbnm " +
	"1qaz2wsx3edc4rfv5tgb6yhn7ujm8ik9ol0p 1q2w3e4r5t6y7u8i9o0p a1b2c3d4e5f6g7h8i9j0"

// Random reports whether a value looks made by a machine, as a key is, and not
// typed by a person, as a name or a version is.
func Random(value string) bool {
	total, most := unpredictable(value)
	return mixed(value) && most >= randomWord || total >= strongDigits
}

// Spellable reports whether most of a text's letters follow each other as in words.
func Spellable(text string) bool {
	pairs, odd := 0, 0
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r < 'a' || r > 'z' }) {
		for i := 2; i <= len(word); i++ {
			if pairs++; !spellable(word[i-2 : i]) {
				odd++
			}
		}
	}
	return 3*odd <= pairs
}

// strong reports whether nobody could find text by trying likely ones. It errs
// towards no: words, walks and repeats count for nothing.
func strong(text string) bool {
	total, _ := unpredictable(text)
	// Part of a long token often follows a pattern by chance.
	isToken := len(text) >= strongDigits && encodedChars.all(text) && total >= strongInToken && 2*total > len(text)
	return total >= strongDigits || (total >= strongChars || isToken) && letters.any(text)
}

// unpredictable counts the letters and digits that follow no pattern: in all, and
// in the word that has most.
func unpredictable(text string) (total, most int) {
	seen := map[string]bool{}
	for word := range strings.FieldsFuncSeq(text[:min(len(text), maxValue)], func(r rune) bool { return r > 127 || !alphanumeric[r] }) {
		if len(word) < stretch && !mixed(word) {
			continue
		}
		// Among random characters, four often spell something by chance.
		spelled := stretch
		if mixed(word) || len(word) > strongDigits || capitals.count(word) > len(word)/3 && smalls.any(word) {
			spelled = longStretch
		}
		word = strings.ToLower(word)
		count, patterned := len(word), 0
		for end := stretch; end <= len(word); end++ {
			run := word[end-stretch : end]
			switch {
			case end >= spelled && spellable(word[end-spelled:end]):
				count, patterned = count-min(spelled, end-patterned), end
			case seen[run] || strings.Contains(walks, run) || strings.Count(run, run[:1]) == stretch:
				count, patterned = count-min(stretch, end-patterned), end
			}
			seen[run] = true
		}
		total, most = total+count, max(most, count)
	}
	return total, most
}

// spellable takes small letters and digits.
func spellable(run string) bool {
	for i := 1; i < len(run); i++ {
		if !smalls[run[i-1]] || strings.IndexByte(followers()[run[i-1]-'a'], run[i]) < 0 {
			return false
		}
	}
	return true
}
