package mcpwire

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
