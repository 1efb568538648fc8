package digest

import (
	"bufio"
	"strings"
	"testing"
	"time"
)

// BenchmarkRead reports how many times longer a digest takes than copying out
// each line of the same log.
func BenchmarkRead(b *testing.B) {
	for name, log := range map[string]string{
		"build":             chatter(1, 200_000),
		"all errors":        strings.ReplaceAll(chatter(1, 200_000), "\n", "\nerror: "),
		"one line repeated": strings.Repeat("y\n", 2_000_000),
		"long lines":        strings.Repeat(strings.Repeat("a=1;", 50_000)+"\n", 50),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(log)))
			var scanning time.Duration
			for b.Loop() {
				_, _ = Read(strings.NewReader(log), true)
				b.StopTimer()
				start := time.Now()
				for r, err := bufio.NewReader(strings.NewReader(log)), error(nil); err == nil; {
					_, err = r.ReadString('\n')
				}
				scanning += time.Since(start)
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(scanning), "x-scan")
		})
	}
}

func BenchmarkTinyOutput(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		_, _ = Read(strings.NewReader("README.md\ngo.mod\nmain.go\n"), false)
	}
}
