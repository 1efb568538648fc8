package textfile_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/workspace/textfile"
)

var (
	key, first, second = "q7Zx" + "41vKp9Lw2Rj8Tb3", "plum" + "-tree-1987x", "pear" + "-bush-2024y"
	scrubber           = redact.New(redact.Secret{Name: "SHOP_KEY", Value: key})
	marker             = "[redacted" + ":SHOP_KEY]"
)

func open(text string) *textfile.File { return textfile.Open([]byte(text), scrubber) }

func wide(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

// edit takes pairs of an old and a new text.
func edit(text string, pairs ...string) (string, error) {
	var edits []link.Edit
	for ; len(pairs) > 0; pairs = pairs[2:] {
		edits = append(edits, link.Edit{Old: pairs[0], New: pairs[1]})
	}
	data, _, err := open(text).Edit(edits)
	return string(data), err
}

func TestWhatIsShownCanBeEdited(t *testing.T) {
	long := strings.Repeat("ab", 50)
	cut := textfile.Shorten("x = "+long, 10)
	login := "password: " + first + "\n"
	hidden := open(login).Shown()
	for name, c := range map[string][4]string{
		"mixed ends":       {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nx\nD", "A\r\nb\nc\r\nx\r\nD\n"},
		"CR alone":         {"a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"},
		"quoted CRLF":      {"a\r\nb\r\n", "a\r\nb", "a\nx\r\nb", "a\r\nx\r\nb\r\n"},
		"no last end":      {"a\r\nb", "b\n", "b\nc\n", "a\r\nb\r\nc"},
		"a last end added": {"a\nb", "b", "b\n", "a\nb\n"},
		"the last go":      {"a\r\nb\nc", "b\nc\n", "", "a"},
		"a mark":           {"\uFEFFa\n", "a", "é", "\uFEFFé\n"},
		"controls":         {"\x1b[0m\fa\rb\n", "\x1b[0m\fa\r", "\x1b[1m\fa\r", "\x1b[1m\fa\rb\n"},
		"a late NUL":       {strings.Repeat(long, 90) + "\x00z\n", "‹00›z", "‹00›y", strings.Repeat(long, 90) + "\x00y\n"},
		"a cut line":       {"x = " + long + "\nz\n", cut + "\nz", "y" + cut[1:] + "\nZ", "y = " + long + "\nZ\n"},
		"Latin-1":          {"# se\xf1or\n", "# se‹F1›or", "// a‹F1›o se‹F1›or!", "// a\xf1o se\xf1or!\n"},
		"a stray byte":     {"é \xff\nn\n", "n", "é", "é \xff\né\n"},
		"UTF-16":           {wide(unicode.BigEndian, "a\r\n"+key), "a\n" + marker, "ñ\n" + marker + "😀", wide(unicode.BigEndian, "ñ\r\n"+key+"😀")},
		"a marker":         {"k = '" + key + "'\n", "k = '" + marker + "'", `K = "` + marker + `"`, `K = "` + key + "\"\n"},
		"a marker goes":    {"k = " + key + "\n", marker, "env()", "k = env()\n"},
		"a marker's name":  {"SHOP_KEY " + key + "\n", "SHOP_KEY", "KEY", "KEY " + key + "\n"},
		"its own password": {login, login, "password: none\n", "password: none\n"},
		"two values":       {login + "n: 1\npassword: " + second, hidden + "n: 1\n" + hidden, hidden + "n: 2\n" + hidden, login + "n: 2\npassword: " + second},
	} {
		if got, err := edit(c[0], c[1], c[2]); err != nil || got != c[3] {
			t.Errorf("%s: got %.200q, %v; want %.200q", name, got, err, c[3])
		}
	}
}

func TestARefusedEditSaysWhereAndWhy(t *testing.T) {
	code := "package a\n\nfunc total(items []int) int {\n\tsum := 0\n\treturn sum\n}\n"
	logins := "a:\n  password: " + first + "\nb:\n  password: " + second + "\n"
	shown := open(logins).Shown()
	for want, c := range map[string][]string{
		"2 times, at lines 4, 5": {code, "sum", "all"},
		"2 times, at lines 1, 2": {"}\n}\n}\n", "}\n}\n", ""},
		"line 3; copy from it exactly, without the numbers:\n2\t\n3\tfunc total(": {code, "func totl(items []int) int {\n\tsum = 0", "x"},
		"only with other spaces":                                   {code, "    sum := 0\n    return", "x"},
		"edit 2 of 2 failed, so none was made: old_text is not in": {code, "package a", "package b\n\n", "return summ", "x"},
		"The nearest match is at line 5":                           {code, "package a", "package b\n\n", "return summ", "x"},
		"join those that overlap":                                  {code, "sum := 0", "n := 0", ":= 0\n\treturn sum", "x", "sum := 0", "y"},
		"nothing there is like it":                                 {code, "quite another thing", "x"},
		"it is not UTF-8, so the bytes for 'ñ'":                    {"n\n\xf1\n", "n", "ñ"},
		"middle of a character":                                    {"\x83\x5c\n", `\`, "/"},
		"no such one":                                              {code, "package a", "‹F1›"},
		"bytes that are no characters":                             {"\xff\xfea\x00\x00\xd8", "a", "b"},
		"is binary":                                                {"a\x00b\x00", "a", "b"},
		"only stands for a value":                                  {key + "\n", marker, marker + marker},
		"stands for several values":                                {logins, shown, strings.NewReplacer("a:", "b:", "b:", "a:").Replace(shown)},
		"no longer be known as a secret":                           {"password: " + first + "\n", "password", "colour"},
		"is not the file's text":                                   {code, "package a", textfile.Shorten("package bcd", 9)},
	} {
		_, err := edit(c[0], c[1:]...)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), first) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestAChangeKeepsEveryOtherByte(t *testing.T) {
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"a", " ", "\n", "\r\n", "\r\r\n", "\r", "é", "\xe9", "\x83\x5c", "\x1b", " " + key + " "}))
	rapid.Check(t, func(t *rapid.T) {
		part := func() string { return strings.Join(pieces.Draw(t, "part"), "") }
		before, after := part()+" ", " "+part()
		text, want := before+"OLD"+after, before+"NEW"+after
		if got, err := edit(text, "OLD", "NEW"); err != nil || got != want {
			t.Fatalf("an edit gave %q, %v", got, err)
		}
		file := open(text)
		if got, err := file.Write(strings.Replace(file.Shown(), "OLD", "NEW", 1)); err != nil || string(got) != want {
			t.Fatalf("a write gave %q, %v", got, err)
		}
	})
}

func TestAWriteKeepsTheEncoding(t *testing.T) {
	for old, want := range map[string]string{
		wide(unicode.LittleEndian, "a\r\n"): wide(unicode.LittleEndian, "ñ\r\n"),
		"\uFEFFa\n":                         "\uFEFFñ\n",
		"se\xf1or\n":                        "",
	} {
		if got, err := open(old).Write("ñ\n"); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q, %v", old, got, err)
		}
	}
}

func TestEditsAreNamedByTheLinesThatTheyEndUpOn(t *testing.T) {
	_, where, err := open("a\nb\nb\nc\n").Edit([]link.Edit{{Old: "c", New: "C"}, {Old: "b", New: "B\n-", All: true}, {Old: "a\n", New: "A\n-\n"}})
	if where != "lines 1, 3, 5, 7" || err != nil {
		t.Errorf("they are at %s: %v", where, err)
	}
}
