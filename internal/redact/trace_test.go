package redact_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"earshot/internal/redact"
)

func tracesOf(name, value string) []redact.Trace {
	return redact.Knowledge{Secrets: []redact.Secret{{Name: name, Value: value}}}.OwnTraces()
}

func traced(name, value string) *redact.Scrubber {
	return redact.Knowledge{Traces: tracesOf(name, value)}.Scrubber().KnownOnly()
}

func TestTracesHideWhatTheValueWould(t *testing.T) {
	value := madeUp(1, 30) + `/+"&`
	quoted, _ := json.Marshal(value)
	texts := []string{
		"pay " + value + "\n", "x" + value + "x" + value, "?key=" + url.QueryEscape(value) + "&a=b", string(quoted),
		hex.EncodeToString([]byte("k=" + value)), "nothing here but " + value[:20] + "\n", value[:3],
	}
	for _, before := range []string{"", "a", "me:", "user:"} {
		texts = append(texts, base64.StdEncoding.EncodeToString([]byte(before+value+"\n")))
	}
	for _, text := range texts {
		want, wantFound := one("PAY", value).KnownOnly().String(text)
		if got, found := scrub(t, traced("PAY", value), text); got != want || fmt.Sprint(found) != fmt.Sprint(wantFound) {
			t.Errorf("%q gives %q %v, want %q %v", text, got, found, want, wantFound)
		}
	}
	for padding := range 57 {
		text := wrap(base64.StdEncoding.EncodeToString([]byte(strings.Repeat(".", padding)+value)), 76, "\n")
		if got, _ := scrub(t, traced("PAY", value), text); !strings.Contains(got, "[redacted:PAY]") {
			t.Errorf("wrapped after %d bytes, it stays: %q", padding, got)
		}
	}
}

func TestTracesHideEachLineOfAKeyFile(t *testing.T) {
	key := privateKey(2, "\n")
	line := strings.Split(key, "\n")[2]
	for _, text := range []string{line, base64.StdEncoding.EncodeToString([]byte(key))} {
		if got, _ := scrub(t, traced("APP", key), text); got != "[redacted:APP]" {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestAWeakValueGivesNothingToGuessBy(t *testing.T) {
	var fingerprints []string
	for _, weak := range []string{
		"hunter2hunter2", "Tr0ub4dor&3", "correct-horse-battery-staple", "Summer2024!Winter2023!", "1qaz2wsx3edc4rfv5tgb6yhn",
		"the quick brown fox jumps over the lazy dog", "12345678901234567890123456", strings.Repeat("a1x9", 10),
		"postgres://app:hunter2@db.internal.example.com:5432/shop", "sk_live_" + "aaaaaaaaaaaaaaaaaaaaaaaa", "MyVerySecretProductionDatabasePassword",
		"Summer2024-Winter2023-Spring2022", "prod-database-password-2024-01", "acme_staging_secret_v2_2025",
	} {
		if traces := tracesOf("DB", weak); len(traces) > 0 {
			t.Errorf("%q has %d traces", weak, len(traces))
		}
		_, found := one("DB", weak).KnownOnly().String(weak)
		if fingerprints = append(fingerprints, found[0].Fingerprint); found[0].Fingerprint != fingerprints[0] {
			t.Errorf("the fingerprint of %q depends on the value", weak)
		}
	}
}

func TestKeysAsMachinesMakeThemAreTraceable(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for alphabet, length := range map[string]int{"0123456789abcdef": 32, "abcdefghijklmnopqrstuvwxyz234567": 32, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/": 40} {
		var missed []string
		for range 1000 {
			key := make([]byte, length)
			for i := range key {
				key[i] = alphabet[random.IntN(len(alphabet))]
			}
			if !redact.Traceable(string(key)) || !redact.Random(string(key)) {
				missed = append(missed, string(key))
			}
		}
		// A random key spells words now and then, and must then count as weak.
		if len(missed) > 2 {
			t.Errorf("of 1,000, these count as weak: %q", missed)
		}
	}
	for _, name := range []string{"development", "gpt-4o-mini-2024-07-18", "us-east-1", "my-project-staging-2", "America/Los_Angeles", "1735689600000"} {
		if redact.Random(name) {
			t.Errorf("%s counts as random", name)
		}
	}
}

func TestAFollowingWriterHidesWhatIsLearnedOnTheWay(t *testing.T) {
	var set redact.Set
	var out bytes.Buffer
	var heard int
	set.Listen(func(k redact.Knowledge) { heard = len(k.Secrets) })
	w := redact.Following(set.Scrubber, &out)
	minted, remote, rotated := madeUp(5, 30), madeUp(6, 30), madeUp(7, 30)
	fmt.Fprintln(w, "start")
	set.Add("MINTED", minted)
	set.Put("broker", redact.Knowledge{Traces: tracesOf("REMOTE", remote)})
	set.Put("file", redact.Knowledge{Secrets: []redact.Secret{{Name: "OLD", Value: rotated}}})
	set.Put("file", redact.Knowledge{})
	fmt.Fprintln(w, minted, remote, rotated)
	if want := "start\n[redacted:MINTED] [redacted:REMOTE] [redacted:OLD]\n"; out.String() != want || heard != 2 {
		t.Errorf("got %q and news of %d values, want %q and 2", out.String(), heard, want)
	}
}

func TestBlankKeepsOffsets(t *testing.T) {
	got := one("DB", "hunter2hunter2").Blank([]byte("a hunter2hunter2hunter2 b"))
	if want := "a " + strings.Repeat("*", 21) + " b"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNearlyEveryRandomKeyHasTraces(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, alphabet := range []string{"0123456789abcdef", "abcdefghijklmnopqrstuvwxyz234567", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"} {
		missed := 0
		for range 2000 {
			key := make([]byte, 28)
			for i := range key {
				key[i] = alphabet[random.IntN(len(alphabet))]
			}
			if !redact.Traceable(string(key)) {
				missed++
			}
		}
		if missed > 4 {
			t.Errorf("%d of 2,000 keys made of %s have none", missed, alphabet)
		}
	}
}
