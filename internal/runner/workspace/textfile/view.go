package textfile

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"

	"earshot/internal/lazy"
	"earshot/internal/redact"
)

// A NUL, and a byte that is not UTF-8, is shown by its number. No program's own
// escapes look like this, and no legacy encoding's text is shown with these brackets.
const byteForm = "‹%02X›"

var shownByte = lazy.Regexp(`‹(00|[89A-F][0-9A-F])›`)

// A view is the text that is shown, with the places where it is not the file's own.
type view struct {
	text, shown string
	swaps       []swap
	// secrets has the swaps that hide a value.
	secrets []swap
	// hasBytes says that some bytes are shown by their numbers.
	hasBytes bool
	// lineEnd is where in shown the line ends that was last asked about.
	lineEnd int
}

// A swap says that shown[from:to] stands for text[start:end]. It is changed whole, or not at all.
type swap struct{ from, to, start, end int }

func (f *File) view(secrets []redact.Span) *view {
	v, text := &view{text: f.text, shown: f.text, lineEnd: -1}, f.text
	if len(secrets) == 0 && !strings.Contains(text, "\r") && !strings.Contains(text, "\x00") && utf8.ValidString(text) {
		return v
	}
	var shown strings.Builder
	done, onlyReturns := 0, !strings.Contains(text, "\n")
	put := func(start, end int, instead string) int {
		shown.WriteString(text[done:start])
		v.swaps = append(v.swaps, swap{shown.Len(), shown.Len() + len(instead), start, end})
		shown.WriteString(instead)
		done = end
		return end
	}
	for at := 0; at < len(text); {
		limit := len(text)
		if len(secrets) > 0 {
			limit = secrets[0].Start
		}
		switch r, size := utf8.DecodeRuneInString(text[at:limit]); {
		case at == limit:
			at = put(at, secrets[0].End, secrets[0].Shown)
			v.secrets, secrets = append(v.secrets, v.swaps[len(v.swaps)-1]), secrets[1:]
		case r == '\r' && onlyReturns:
			at = put(at, at+1, "\n")
		case r == '\r':
			end := limit - len(strings.TrimLeft(text[at:limit], "\r"))
			if strings.HasPrefix(text[end:limit], "\n") {
				end = put(at, end+1, "\n")
			}
			at = end
		case r == 0, r == utf8.RuneError && size == 1:
			at, v.hasBytes = put(at, at+1, fmt.Sprintf(byteForm, text[at])), true
		default:
			at += size
		}
	}
	shown.WriteString(text[done:])
	v.shown = shown.String()
	return v
}

// before returns the last swap that begins before an offset of shown.
func (v *view) before(at int) swap {
	if i := sort.Search(len(v.swaps), func(i int) bool { return v.swaps[i].from >= at }); i > 0 {
		return v.swaps[i-1]
	}
	return swap{}
}

// splits reports whether an offset of shown lies inside a swap or a character.
func (v *view) splits(at int) bool {
	return at < v.before(at).to || at < len(v.shown) && !utf8.RuneStart(v.shown[at])
}

// offset turns an offset of shown into one of text.
func (v *view) offset(at int) int {
	last := v.before(at)
	return last.end + at - last.to
}

// own returns the file's own text for a part of shown.
func (v *view) own(from, to int) string { return v.text[v.offset(from):v.offset(to)] }

// secretsIn returns those that lie in a part of shown.
func (v *view) secretsIn(from, to int) []swap {
	index := func(at int) int {
		i, _ := slices.BinarySearchFunc(v.secrets, at, func(s swap, at int) int { return cmp.Compare(s.from, at) })
		return i
	}
	return v.secrets[index(from):index(to)]
}

// endOfLine returns the file's own line end for the line at an offset of shown. Offsets must not go back.
func (v *view) endOfLine(at int) string {
	if v.lineEnd < at {
		if v.lineEnd = at + strings.IndexByte(v.shown[at:], '\n'); v.lineEnd < at {
			v.lineEnd = strings.LastIndexByte(v.shown, '\n')
		}
	}
	if v.lineEnd < 0 || v.splits(v.lineEnd) || v.splits(v.lineEnd+1) {
		return "\n"
	}
	return v.own(v.lineEnd, v.lineEnd+1)
}

// line returns the number of the line at an offset of shown.
func (v *view) line(at int) int { return strings.Count(v.shown[:at], "\n") + 1 }

// toBytes puts bytes in place of their numbers.
func toBytes(text string) string {
	return shownByte().ReplaceAllStringFunc(text, func(form string) string {
		number, _ := strconv.ParseUint(strings.Trim(form, "‹›"), 16, 8) // the pattern has let only digits through
		return string([]byte{byte(number)})
	})
}
