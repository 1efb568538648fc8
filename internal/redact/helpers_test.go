package redact_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"earshot/internal/redact"
)

// madeUp returns n letters and digits, the same for the same seed.
func madeUp(seed uint64, n int) string {
	const chars = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	random := rand.New(rand.NewPCG(seed, 1))
	text := []byte("q7Z")
	for len(text) < n {
		text = append(text, chars[random.IntN(len(chars))])
	}
	random.Shuffle(len(text), func(i, j int) { text[i], text[j] = text[j], text[i] })
	return string(text)
}

func one(name, value string) *redact.Scrubber {
	return redact.New(redact.Secret{Name: name, Value: value})
}

func wrap(text string, width int, lineBreak string) string {
	var out string
	for len(text) > width {
		out, text = out+text[:width]+lineBreak, text[width:]
	}
	return out + text
}

const (
	beginKey = "-----BEGIN RSA PRIVATE" + " KEY-----"
	endKey   = "-----END RSA PRIVATE" + " KEY-----"
)

func privateKey(seed uint64, lineBreak string) string {
	return beginKey + lineBreak + wrap(madeUp(seed, 138)+"==", 64, lineBreak) + lineBreak + endKey
}

// streamed writes text in pieces of the given sizes, in turn.
func streamed(tb testing.TB, s *redact.Scrubber, text string, sizes ...int) (string, []redact.Finding) {
	tb.Helper()
	var out bytes.Buffer
	w := s.Writer(&out)
	for i := 0; text != ""; i++ {
		piece := []byte(text[:min(sizes[i%len(sizes)], len(text))])
		if n, err := w.Write(piece); err != nil || n != len(piece) {
			tb.Fatalf("Write of %d bytes = %d, %v", len(piece), n, err)
		}
		text = text[len(piece):]
		clear(piece) // callers reuse their buffers
	}
	if err := w.Close(); err != nil {
		tb.Fatal(err)
	}
	return out.String(), w.Findings()
}

// scrub also checks what must hold for every text.
func scrub(tb testing.TB, s *redact.Scrubber, text string) (string, []redact.Finding) {
	tb.Helper()
	clean, found := s.String(text)
	for _, size := range []int{1, 3, 17} {
		if got, _ := streamed(tb, s, text, size); got != clean {
			tb.Errorf("%q in writes of %d:\n got %q\nwant %q", text, size, got, clean)
		}
	}
	spans, _ := s.Spans(text)
	pieced := text
	for _, span := range slices.Backward(spans) {
		pieced = pieced[:span.Start] + span.Shown + pieced[span.End:]
	}
	if pieced != clean {
		tb.Errorf("%q by its spans:\n got %q\nwant %q", text, pieced, clean)
	}
	if again, _ := s.String(clean); again != clean {
		tb.Errorf("%q scrubbed twice:\n got %q\nwant %q", text, again, clean)
	}
	return clean, found
}
