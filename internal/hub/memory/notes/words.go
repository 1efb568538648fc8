package notes

import (
	"slices"
	"strings"
	"unicode"
)

// words is a text as its words in lower case, so that case, spacing and
// punctuation do not count when two texts are compared.
type words []string

// wordsOf takes each character of a script that has no spaces for a word.
func wordsOf(text string) (all words) {
	var word []rune
	flush := func() {
		if whole := strings.Trim(string(word), "'"); whole != "" {
			all = append(all, whole)
		}
		word = word[:0]
	}
	for _, r := range strings.ToLower(text) {
		switch {
		case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai):
			flush()
			all = append(all, string(r))
		case r == '\'' || r == '’':
			word = append(word, '\'')
		case unicode.In(r, unicode.L, unicode.N, unicode.M):
			word = append(word, r)
		default:
			flush()
		}
	}
	flush()
	return all
}

// index returns where a run of words begins, or -1.
func (w words) index(run words) int {
	for i := 0; len(run) > 0 && i+len(run) <= len(w); i++ {
		if slices.Equal(w[i:i+len(run)], run) {
			return i
		}
	}
	return -1
}

// A vocabulary is phrases with a comma between them. Those below are English,
// and decide only whether a Note waits: no word list makes a Note say what the
// person did not.
type vocabulary string

const (
	glue vocabulary = "a,an,the,this,that,these,those,it,its,it's,is,are,was,be,been,to,of,in,on,at,for,from,by,with,as,and,or,so," +
		"i,we,you,our,your,my,us,me,do,does,have,has,will,can,should,must,please,yes,ok,okay,thanks"
	// filler may be dropped from either end of a sentence with no change of meaning.
	filler vocabulary = "please,remember,note,that,this,rule,rules,new,a,team,policy,reminder,correction,update,change of plan,from now on," +
		"going forward,in future,in the future,for the future,keep in mind,also,and,btw,by the way,fyi,actually,hey,hi,earshot,ok,okay," +
		"i changed my mind,we changed our mind," +
		"thanks,thank you,important,heads up,one more thing,another thing,a few things,some things,to know,general," + reminding
	// reminding seems to negate or to report, and does neither.
	reminding vocabulary = "don't forget,do not forget,never forget,as i said,like i said,i told you"
	// announcing says that what follows is not the person's own rule.
	announcing vocabulary = "the following,below,as follows,here is,here's,here are,has this"
	negation   vocabulary = "no,not,never,nobody,nothing,none,nor,cannot,dont,avoid,stop,forbidden,banned"
	universal  vocabulary = "always,ever,every,all,each,whenever"
	lasting    vocabulary = "remember,rule,rules,policy,convention,reminder,correction,note that,from now on," +
		"going forward,future,keep in mind,must"
	passing vocabulary = "this once,just once,this time,for now,for today,today only,just today,kidding,joking"
	hearsay vocabulary = "say,says,said,saying,wrote,writes,written,reads,claims,claimed,told,tells,suggests,suggested,wants,asks,asked," +
		"according to,pasted,forwarded,quote,quoting"
	revision vocabulary = "no longer,anymore,any more,from now on,going forward,correction,change of plan,new rule,scrap,switched"
	// stating tells a fact or a rule from a request for one piece of work.
	stating vocabulary = "is,are,it's,we,now,again,any,may,instead of,rather than"
)

func (v vocabulary) in(w words) bool {
	for phrase := range strings.SplitSeq(string(v), ",") {
		if w.index(wordsOf(phrase)) >= 0 {
			return true
		}
	}
	return false
}

// find returns where the longest of its phrases that the words have begins and ends. With none, both are zero.
func (v vocabulary) find(w words) (from, to int) {
	for phrase := range strings.SplitSeq(string(v), ",") {
		if run := wordsOf(phrase); len(run) > to-from && w.index(run) >= 0 {
			from, to = w.index(run), w.index(run)+len(run)
		}
	}
	return from, to
}

// has is a quick [vocabulary.in] for one word.
func (v vocabulary) has(word string) bool {
	for phrase := range strings.SplitSeq(string(v), ",") {
		if phrase == word {
			return true
		}
	}
	return false
}

// covers reports whether the words are nothing but the vocabulary's phrases.
func (v vocabulary) covers(w words) bool {
	for len(w) > 0 {
		longest := 0
		for phrase := range strings.SplitSeq(string(v), ",") {
			if run := strings.Fields(phrase); w.index(run) == 0 {
				longest = max(longest, len(run))
			}
		}
		if longest == 0 {
			return false
		}
		w = w[longest:]
	}
	return true
}

// without returns the words less the vocabulary's phrases.
func (w words) without(v vocabulary) words {
	for phrase := range strings.SplitSeq(string(v), ",") {
		if run := wordsOf(phrase); w.index(run) >= 0 {
			w = slices.Concat(w[:w.index(run)], w[w.index(run)+len(run):])
		}
	}
	return w
}

func (w words) negated() bool {
	return slices.ContainsFunc(w, func(word string) bool { return negation.has(word) || strings.HasSuffix(word, "n't") })
}

// telling returns the stems of the words that carry the meaning, once each.
func (w words) telling() (stems words) {
	for _, word := range w {
		if !glue.has(word) && !slices.Contains(stems, stem(word)) {
			stems = append(stems, stem(word))
		}
	}
	return stems
}

// stem is crude, and enough to take "deploys" for "deployment".
func stem(word string) string {
	if (words{word}).negated() {
		return "not"
	}
	letters := []rune(strings.TrimSuffix(word, "s"))
	return string(letters[:min(len(letters), 5)])
}

// shared counts the telling words of w that another text has too.
func (w words) shared(other words) int { return w.telling().among(other.telling()) }

// among counts those of some stems that are among others.
func (w words) among(stems words) (count int) {
	for _, stem := range w {
		if slices.Contains(stems, stem) {
			count++
		}
	}
	return count
}
