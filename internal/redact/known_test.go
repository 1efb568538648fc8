package redact_test

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"earshot/internal/redact"
)

func TestHidesTheUsualFormsOfAValue(t *testing.T) {
	tail := madeUp(1, 12)
	value := `p@ss/w "<é>!'` + tail
	inGo, _ := json.Marshal(value)
	for name, form := range map[string]string{
		"plain":              value,
		"hex":                hex.EncodeToString([]byte(value)),
		"upper hex":          fmt.Sprintf("%X", value),
		"base64":             base64.StdEncoding.EncodeToString([]byte(value)),
		"base64 of echo":     base64.StdEncoding.EncodeToString([]byte(value + "\n")),
		"query":              url.QueryEscape(value),
		"path":               url.PathEscape(value),
		"encodeURIComponent": "p%40ss%2Fw%20%22%3C%C3%A9%3E!'" + tail,
		"Python quote":       "p%40ss/w%20%22%3C%C3%A9%3E%21%27" + tail,
		"lower percent":      "p%40ss%2fw+%22%3c%c3%a9%3e%21%27" + tail,
		"JSON of Go":         string(inGo[1 : len(inGo)-1]),
		"JSON of JavaScript": `p@ss/w \"<é>!'` + tail,
		"JSON of Python":     `p@ss/w \"<\u00e9>!'` + tail,
		"JSON of PHP":        `p@ss\/w \"<\u00e9>!'` + tail,
		"JSON in JSON":       `p@ss/w \\\"<é>!'` + tail,
		"shell trace":        `p@ss/w "<é>!'\''` + tail,
	} {
		got, found := scrub(t, one("DB", value), "a "+form+" b")
		if got != "a [redacted:DB] b" || len(found) != 1 || found[0].Name != "DB" || !found[0].Known || !found[0].Certain {
			t.Errorf("%s: got %q, %+v", name, got, found)
		}
	}
}

func TestHidesAValueAnywhereInWrappedEncodings(t *testing.T) {
	value := madeUp(2, 20) + "???>>>" + madeUp(3, 14)
	s := one("K", value).KnownOnly()
	for name, encode := range map[string]func([]byte) string{
		"base64": base64.StdEncoding.EncodeToString, "URL base64": base64.RawURLEncoding.EncodeToString, "hex": hex.EncodeToString,
	} {
		for _, lineBreak := range []string{"", "\n", "\r\n", `\n`, "\n    "} {
			for offset := range 60 {
				padding := strings.Repeat("\x00", offset)
				text := wrap(encode([]byte(padding+value+"\x00\x00\x00")), 76, lineBreak)
				got, found := scrub(t, s, text)
				// Zeros encode as A or 0. Less than a head may stay on a line
				// that had gone out, and a character at each edge.
				left := strings.NewReplacer("[redacted:K]", "", "A", "", "0", "", "=", "", `\n`, "", "\n", "", "\r", "", " ", "").Replace(got)
				if len(found) != 1 || len(left) > redact.MinLength+1 {
					t.Fatalf("%s at %d, lines ending in %q: got %q", name, offset, lineBreak, got)
				}
			}
		}
	}
}

func TestHidesAMultiLineValueWholeFlattenedAndByLine(t *testing.T) {
	value := privateKey(4, "\n")
	lines := strings.Split(value, "\n")
	s := one("APP", value+"\n").KnownOnly()
	for _, text := range []string{value, privateKey(4, "\r\n"), privateKey(4, " "), privateKey(4, ""), privateKey(4, `\n`), lines[1], lines[2]} {
		if got, _ := scrub(t, s, text); got != "[redacted:APP]" {
			t.Errorf("%q became %q", text, got)
		}
	}
	other := privateKey(5, "\n")
	if got, _ := scrub(t, s, other); got != other {
		t.Errorf("another key became %q", got)
	}
}

func TestShortLinesOfAValueAreNotMasked(t *testing.T) {
	id := madeUp(6, 24)
	s := one("ACCOUNT", "{\n  \"type\": \"service_account\",\n  \"id\": \""+id+"\"\n}")
	got, _ := scrub(t, s, `{"type": "service_account", "id": "`+id+`"}`)
	if want := `{"type": "service_account", "id": "[redacted:ACCOUNT]"}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestKnownValues(t *testing.T) {
	a, b := madeUp(7, 16), madeUp(8, 16)
	for _, test := range []struct {
		name       string
		secrets    []redact.Secret
		text, want string
	}{
		{"too short", []redact.Secret{{"A", "1234567"}, {"B", ""}}, "1234567", "1234567"},
		{"shortest", []redact.Secret{{"A", a[:8]}}, a[:8], "[redacted:A]"},
		{"twice", []redact.Secret{{"A", a}}, a + a, "[redacted:A][redacted:A]"},
		{"one starts another", []redact.Secret{{"A", a}, {"B", a + b}}, a + b + " " + a, "[redacted:B] [redacted:A]"},
		{"overlapping", []redact.Secret{{"A", a + b[:4]}, {"B", b}}, a + b, "[redacted:A][redacted:B]"},
		{"inside its marker", []redact.Secret{{"password", "password"}}, "my password", "my [redacted:password]"},
		{"inside a forged marker", []redact.Secret{{"A", a}}, "[redacted:" + a + "]", "[redacted:[redacted:A]]"},
		{"odd name", []redact.Secret{{`my "key"`, a}}, a, "[redacted:my--key-]"},
		{"before a pattern", []redact.Secret{{"GH", "ghp_" + a + b}}, "GH_TOKEN=ghp_" + a + b, "GH_TOKEN=[redacted:GH]"},
		{"splitting an escape", []redact.Secret{{"A", "n" + a}}, `"\n` + a + `"`, `"\\[redacted:A]"`},
		{"placeholder", []redact.Secret{{"A", "earshot_ph_" + a}}, "earshot_ph_" + a, "earshot_ph_" + a},
		{"binary", []redact.Secret{{"A", a}}, "\x00\xff" + a + "\xfe", "\x00\xff[redacted:A]\xfe"},
	} {
		if got, _ := scrub(t, redact.New(test.secrets...), test.text); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFindingsNameEachValueOnce(t *testing.T) {
	a, b := "ghp_"+madeUp(9, 36), "ghp_"+madeUp(10, 36)
	_, found := redact.New().String(a + " " + b + " " + a)
	if len(found) != 2 || found[0].Fingerprint == found[1].Fingerprint {
		t.Fatalf("found %+v", found)
	}
	_, known := one("A", a).String(hex.EncodeToString([]byte(a)))
	if known[0].Fingerprint != found[0].Fingerprint {
		t.Errorf("one value has two fingerprints: %+v and %+v", known[0], found[0])
	}
}

func TestHasMarker(t *testing.T) {
	for text, want := range map[string]bool{
		"KEY=[redacted:STRIPE_KEY]": true, "[redacted: [redacted:a.b-c]": true,
		"[redacted]": false, "[redacted:]": false, `"[redacted:" + name + "]"`: false,
	} {
		if got := redact.HasMarker(text); got != want {
			t.Errorf("HasMarker(%q) = %v", text, got)
		}
	}
}

func TestSetKeepsRotatedValuesWithinABound(t *testing.T) {
	var set redact.Set
	set.Add("K", madeUp(0, 20))
	first := set.Scrubber()
	if set.Add("K", madeUp(0, 20)); set.Scrubber() != first {
		t.Error("a repeated value rebuilt the scrubber")
	}
	var wg sync.WaitGroup
	for i := range uint64(3) {
		wg.Go(func() {
			set.Add("K", madeUp(i+1, 20))
			if got, _ := set.Scrubber().String(madeUp(0, 20) + madeUp(i+1, 20)); got != "[redacted:K][redacted:K]" {
				t.Errorf("got %q", got)
			}
		})
	}
	wg.Wait()
	for i := range uint64(100) {
		set.Add("K", madeUp(i, 20))
	}
	if kept := set.Secrets(); len(kept) != 16 || kept[15].Value != madeUp(99, 20) {
		t.Errorf("kept %v", kept)
	}
}
