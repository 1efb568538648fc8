package mcptasks

import (
	"strings"
	"testing"
)

func TestHeadersCarryAnyText(t *testing.T) {
	for _, text := range []string{"é", " padded ", "a\r\nX-Other: b", "=?base64?YQ==?="} {
		if sent := EncodeHeader(text); sent == text || strings.ContainsAny(sent, " \r\n") || DecodeHeader(sent) != text {
			t.Errorf("%q was sent as %q", text, sent)
		}
	}
}

func FuzzAHeaderCarriesAnyValue(f *testing.F) {
	for _, value := range []string{"plain", " é\r\n", wrapStart + "YQ==" + wrapEnd, "=?base64?="} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if sent := EncodeHeader(value); DecodeHeader(sent) != value || strings.ContainsAny(sent, "\r\n\x00") {
			t.Errorf("it is sent as %q", sent)
		}
	})
}
