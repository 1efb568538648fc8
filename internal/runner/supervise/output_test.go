package supervise

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"earshot/internal/record"
)

func TestCappedLogAccountsForEveryByte(t *testing.T) {
	note := regexp.MustCompile(`\n\[earshot: (\d+) bytes of output were cut here.*\]\n`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var whole, stored bytes.Buffer
		head, tail := 1+random.IntN(100), 1+random.IntN(100)
		log := newCappedLog(&stored, int64(head), tail)
		for range random.IntN(12) {
			chunk := make([]byte, random.IntN(120))
			for i := range chunk {
				chunk[i] = "abcdefgh\n"[random.IntN(9)]
			}
			whole.Write(chunk)
			_, err := log.Write(chunk)
			check(t, err)
			equal(t, len(log.tail) <= 2*tail, true)
		}
		check(t, log.Close())
		if whole.Len() <= head+tail {
			equal(t, stored.String(), whole.String())
			continue
		}
		found := note.FindStringSubmatch(stored.String())
		cut, err := strconv.Atoi(found[1])
		check(t, err)
		equal(t, stored.String(), whole.String()[:head]+found[0]+whole.String()[head+cut:])
	}
}

func TestProgressIsTheLatestLineAsAPersonSeesIt(t *testing.T) {
	log := newCappedLog(new(bytes.Buffer), 1, 1)
	fmt.Fprint(log, "start\n10%\r\x1b[32m90%\x1b[0m\n\n")
	equal(t, log.progress(), "90%")
}

// BenchmarkShortJob compares a job, from its start to its known end, with
// running the same command directly.
func BenchmarkShortJob(b *testing.B) {
	r := newRig(b)
	var supervised, direct time.Duration
	for b.Loop() {
		start := time.Now()
		r.start("true", Spec{})
		r.wait()
		supervised += time.Since(start)
		check(b, r.Discard(id))
		start = time.Now()
		check(b, exec.Command("/bin/sh", "-c", "true").Run())
		direct += time.Since(start)
	}
	b.ReportMetric(float64(supervised)/float64(direct), "x-direct")
}

// BenchmarkHugeOutput compares a supervisor's memory after 1 GB and after 20 MB.
func BenchmarkHugeOutput(b *testing.B) {
	memoryAfter := func(size int) float64 {
		r := newRig(b)
		r.start(fmt.Sprintf("yes 'compiling one more package' | head -c %d; ps -o rss= -p $PPID >rss", size), Spec{})
		equal(b, r.wait().Status, record.JobDone)
		text, err := os.ReadFile(filepath.Join(r.work, "rss"))
		check(b, err)
		kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		check(b, err)
		return kib / 1024
	}
	for b.Loop() {
		small, huge := memoryAfter(20e6), memoryAfter(1e9)
		b.ReportMetric(huge, "MiB")
		b.ReportMetric(huge/small, "x-20MB")
	}
}
