package redact_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"earshot/internal/redact"
)

func manySecrets() []redact.Secret {
	prefixes := []string{"", "sk_live_", "", "ghp_", "", "xoxb-", "sk-ant-", ""}
	secrets := make([]redact.Secret, 200)
	for i := range secrets {
		secrets[i] = redact.Secret{Name: fmt.Sprint("KEY_", i), Value: prefixes[i%len(prefixes)] + madeUp(uint64(1000+i), 24+i%24)}
	}
	return secrets
}

func TestAFinishedLineComesThroughAtOnce(t *testing.T) {
	s := redact.New(manySecrets()...)
	for _, line := range slices.Concat(secretPlaces(), harmlessTexts(), []string{"data: {\"a\":1}\n", madeUp(1, 76), beginKey, manySecrets()[0].Value}) {
		line = withoutBrackets.Replace(line) + "\n"
		var out bytes.Buffer
		if _, err := io.WriteString(s.Writer(&out), line); err != nil {
			t.Fatal(err)
		}
		if want, _ := s.String(line); out.String() != want {
			t.Errorf("%q came through, want %q", &out, want)
		}
	}
}

func TestHoldsBackOnlyAPossibleStart(t *testing.T) {
	value := madeUp(1, 30)
	var out bytes.Buffer
	w := one("K", value).Writer(&out)
	for _, step := range [][2]string{{"50% " + value[:12], "50% "}, {"! ", "50% " + value[:12] + "! "}} {
		if fmt.Fprint(w, step[0]); out.String() != step[1] {
			t.Errorf("%q came through, want %q", &out, step[1])
		}
	}
}

func TestAnEndlessValueIsDroppedWithoutBeingHeld(t *testing.T) {
	for _, start := range []string{"A_KEY=", "ghp_", "Authorization: Bearer "} {
		var out bytes.Buffer
		w := redact.New().Writer(&out)
		fmt.Fprint(w, start+strings.Repeat("aB3", 100_000))
		if !redact.HasMarker(out.String()) {
			t.Errorf("%s: still held back", start)
		}
		if fmt.Fprint(w, " ok\n"); out.Len() > 60 || !strings.HasSuffix(out.String(), "] ok\n") {
			t.Errorf("%s: got %.100q", start, &out)
		}
	}
}

func TestWriterReportsItsDestinationsErrorAndRefusesWritesOnceClosed(t *testing.T) {
	reader, broken := io.Pipe()
	reader.Close()
	w := redact.New().Writer(broken)
	if _, err := w.Write([]byte("text\n")); !errors.Is(err, io.ErrClosedPipe) || !errors.Is(w.Close(), io.ErrClosedPipe) {
		t.Errorf("Write: %v; Close: %v", err, w.Close())
	}
	w = redact.New().Writer(io.Discard)
	if err := errors.Join(w.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Write([]byte("text")); err == nil {
		t.Error("a write after Close succeeded")
	}
}

// checkPromises holds for any text, cut into writes in any way.
func checkPromises(t *testing.T, s *redact.Scrubber, value, text string, sizes ...int) {
	t.Helper()
	clean, found := scrub(t, s, text)
	if strings.Contains(clean, value) {
		t.Errorf("%q became %q, which holds the value", text, clean)
	}
	got, foundInStream := streamed(t, s, text, sizes...)
	if got != clean || len(found) != len(foundInStream) {
		t.Errorf("%q in writes of %v:\n got %q, %v\nwant %q, %v", text, sizes, got, foundInStream, clean, found)
	}
	document, _ := json.Marshal(map[string]any{text: []any{text, 12345678}})
	for _, document := range []string{text, string(document)} {
		if got, _ := s.String(document); json.Valid([]byte(document)) && !json.Valid([]byte(got)) {
			t.Errorf("%s became invalid JSON: %s", document, got)
		}
	}
}

func fuzzValue() string { return "n" + madeUp(1, 10) + `/"` + madeUp(2, 8) }

func fuzzSeeds() []string {
	value := fuzzValue()
	seeds := slices.Concat(secretPlaces(), harmlessTexts(), slices.Sorted(maps.Keys(keyShapes())),
		[]string{value, privateKey(1, "\n"), wrap(base64.StdEncoding.EncodeToString([]byte("a"+value)), 12, "\n")})
	for i, seed := range seeds {
		seeds[i] = withoutBrackets.Replace(seed)
	}
	return seeds
}

func TestPromisesHoldForSplicedTexts(t *testing.T) {
	s, seeds := one("K", fuzzValue()), fuzzSeeds()
	seeds = append(seeds, "\n", " ", `"`, `\`, "'", "=", beginKey)
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text string
		for range 1 + random.IntN(4) {
			seed := seeds[random.IntN(len(seeds))]
			cut := random.IntN(len(seed) + 1)
			text += []string{seed, seed, seed[:cut], seed[cut:]}[random.IntN(4)]
		}
		if checkPromises(t, s, fuzzValue(), text, 1+random.IntN(40), 1+random.IntN(8)); t.Failed() {
			return
		}
	}
}

func FuzzScrubber(f *testing.F) {
	for _, seed := range fuzzSeeds() {
		f.Add(seed, uint8(4), uint8(30))
	}
	s := one("K", fuzzValue())
	f.Fuzz(func(t *testing.T, text string, a, b uint8) {
		checkPromises(t, s, fuzzValue(), text, int(a)+1, int(b)+1)
	})
}

func FuzzKnownValue(f *testing.F) {
	f.Add(fuzzValue(), "before ", " after", uint8(2))
	f.Add("aaaaaaaa", "aaa", "a", uint8(0))
	f.Add(privateKey(1, "\n"), `\`, "\n", uint8(9))
	f.Fuzz(func(t *testing.T, value, before, after string, size uint8) {
		value = strings.TrimSpace(value)
		// A marker's own brackets could complete a value that holds one.
		if len(value) < redact.MinLength || strings.ContainsAny(value, "[]") || strings.Contains("redacted:K", value) || strings.HasPrefix(value, "earshot_ph_") {
			t.Skip()
		}
		s := one("K", value).KnownOnly()
		for _, text := range []string{before + value + after, base64.StdEncoding.EncodeToString([]byte(before + value + after))} {
			clean, found := s.String(text)
			if got, _ := streamed(t, s, text, int(size)+1); got != clean || len(found) != 1 || strings.Contains(clean, value) {
				t.Errorf("%q became %q at once and %q in pieces", text, clean, got)
			}
		}
	})
}
