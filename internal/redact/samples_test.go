package redact_test

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/redact"
	"earshot/internal/testenv"
)

func TestRealLogsAndPayloadsRaiseFewAlarms(t *testing.T) {
	s := redact.New(manySecrets()...)
	for _, name := range []string{"ci-logs", "github-webhooks", "gitlab-webhooks", "slack-events"} {
		alarms := 0
		err := filepath.WalkDir(testenv.Samples(t, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := os.ReadFile(path)
			clean, found := s.Bytes(data)
			for _, finding := range found {
				if alarms++; finding.Known {
					t.Errorf("%s: found %+v", path, finding)
				}
			}
			if found != nil && json.Valid(data) && !json.Valid(clean) {
				t.Errorf("%s is no longer JSON", path)
			}
			return err
		})
		if t.Logf("%s: %d values hidden", name, alarms); err != nil || alarms > 10 {
			t.Errorf("%s: %d values hidden, %v", name, alarms, err)
		}
	}
}

// buildLog imitates a CI log, for a machine without the samples.
func buildLog() string {
	var log strings.Builder
	for i := range uint64(2000) {
		stamp := time.Unix(1.7e9+int64(i), int64(i)*7919).UTC().Format(time.RFC3339Nano)
		fmt.Fprintf(&log, "%s Downloading https://example.com/packages/lib-%d.tgz (sha512-%s)\n", stamp, i, madeUp(i, 20))
		fmt.Fprintf(&log, "%s --- PASS: TestServerHandlesRequest/case_%d (0.0%ds)\n", stamp, i, i%10)
		fmt.Fprintf(&log, "%s src/auth/session.ts:%d:7: warning: 'token' is assigned a value but never used\n", stamp, i)
	}
	return log.String()
}

// BenchmarkAgainstReplacer reports how many times as fast as strings.Replacer,
// which looks for the bare values only, the whole scrubber is with 200 secrets.
func BenchmarkAgainstReplacer(b *testing.B) {
	b.Run("generated", func(b *testing.B) { compareWithReplacer(b, buildLog()) })
	b.Run("real", func(b *testing.B) {
		paths, _ := filepath.Glob(filepath.Join(testenv.Samples(b, "ci-logs"), "*", "raw.log"))
		var log []byte
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err != nil {
				b.Fatal(err)
			}
			log = append(log, data...)
		}
		compareWithReplacer(b, string(log))
	})
}

func compareWithReplacer(b *testing.B, log string) {
	var pairs []string
	for _, secret := range manySecrets() {
		pairs = append(pairs, secret.Value, "[redacted:"+secret.Name+"]")
		log += "using " + secret.Value + "\n"
	}
	replacer, s, data := strings.NewReplacer(pairs...), redact.New(manySecrets()...), []byte(log)
	// The best round of each is the one that other programs disturbed least.
	ours, theirs := time.Hour, time.Hour
	for b.Loop() {
		start := time.Now()
		w := s.Writer(io.Discard)
		if _, err := w.Write(data); err != nil || w.Close() != nil || len(w.Findings()) < len(pairs)/2 {
			b.Fatalf("%d findings, %v", len(w.Findings()), err)
		}
		middle := time.Now()
		if _, err := replacer.WriteString(io.Discard, log); err != nil {
			b.Fatal(err)
		}
		ours, theirs = min(ours, middle.Sub(start)), min(theirs, time.Since(middle))
	}
	b.ReportMetric(float64(theirs)/float64(ours), "x-replacer")
	b.ReportMetric(float64(len(log))/1e6/ours.Seconds(), "MB/s")
}

func BenchmarkTextMadeOfAnchors(b *testing.B) {
	for _, unit := range []string{"eyJ-", "A_KEY=$", "api-key:$", "://a:", "sk_live_-"} {
		data, s := []byte(strings.Repeat(unit, 10_000)), redact.New(manySecrets()...)
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				s.Bytes(data)
			}
		})
	}
}

func BenchmarkNew(b *testing.B) {
	for _, count := range []int{3, 200} {
		secrets := manySecrets()[:count]
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				redact.New(secrets...)
			}
		})
	}
}

func BenchmarkWriterForOneResponse(b *testing.B) {
	s, body := redact.New(manySecrets()...).KnownOnly(), []byte(buildLog()[:1024])
	b.ReportAllocs()
	for b.Loop() {
		w := s.Writer(io.Discard)
		if _, err := w.Write(body); err != nil || w.Close() != nil {
			b.Fatal(err)
		}
	}
}
