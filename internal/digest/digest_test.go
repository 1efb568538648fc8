package digest

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"earshot/internal/record"
)

// read digests a log and checks the promises that hold for every log.
func read(t testing.TB, log string, failed bool) Digest {
	t.Helper()
	d, err := Read(strings.NewReader(log), failed)
	if err != nil {
		t.Fatal(err)
	}
	if n := utf8.RuneCountInString(d.Summary); n == 0 || n > record.MaxSummary || strings.Contains(d.Summary, "\n") {
		t.Errorf("summary is not one short line: %q", d.Summary)
	}
	if both := d.Summary + d.Excerpt; len(d.Excerpt) > record.MaxExcerpt || !utf8.ValidString(both) || record.Printable(both) != both {
		t.Errorf("excerpt of %d bytes is too long or unsafe: %q", len(d.Excerpt), both)
	}
	if lines := len(strings.Split(strings.TrimSuffix(log, "\n"), "\n")); log != "" && d.Lines != lines {
		t.Errorf("counted %d lines, want %d", d.Lines, lines)
	}
	last := 0
	for row := range strings.Lines(d.Excerpt) {
		prefix, _, _ := strings.Cut(row, ": ")
		n, _ := strconv.Atoi(prefix)
		if n <= last || n > d.Lines {
			t.Errorf("after line %d comes %q", last, row)
		}
		last = n
	}
	return d
}

func wantExcerpt(t *testing.T, d Digest, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(d.Excerpt, part) {
			t.Errorf("excerpt lacks %q:\n%s", part, d.Excerpt)
		}
	}
}

// chatter returns n lines that explain nothing, some of them alarming.
func chatter(seed uint64, n int) string {
	random := rand.New(rand.NewPCG(seed, 0))
	forms := []string{
		"copying build/%s.o to the cache", "  ✓ reports an error when %s failed", "warning: %s is deprecated",
		"Downloading lib%s-error-1.2.tgz", "checked %s: 0 errors", "linking src/%s/errors.c", "    gives up when %s has timed out",
	}
	var b strings.Builder
	for range n {
		name := strconv.FormatUint(random.Uint64N(1<<40), 36)
		fmt.Fprintf(&b, forms[random.IntN(len(forms))]+"\n", name)
	}
	return b.String()
}

func TestClean(t *testing.T) {
	for raw, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\x1b(B":                       "red",
		"^[[31mspelled out^[[0m":                           "spelled out",
		"\x1b]8;;http://localhost\x1b\\link\x1b]8;;\a":     "link",
		"\uFEFF2026-01-02T15:04:05.1234567Z   indented":    "  indented",
		"2026-01-02T15:04:05.1Z 2026/01/02 15:04:05 twice": "twice",
		"2026-01-02T15:04:05.123456Z 01O from GitLab":      "from GitLab",
		"[15:04:05] bracketed":                             "bracketed",
		"2026-01-02 15:04:05":                              "2026-01-02 15:04:05",
		"10%\r55%\rdone\r\n":                               "done",
		"10%\x1b[2K\x1b[1Gdone":                            "done",
		"tpy\b\bypo":                                       "typo",
		"a\x00\a\u0085\u202eb\tc":                          "ab\tc",
		"bad \xff\xfe byte, good é":                        "bad \uFFFD byte, good é",
		"cut short \x1b[3":                                 "cut short",
	} {
		if got := Clean(raw); got != want {
			t.Errorf("Clean(%q) = %q, want %q", raw, got, want)
		}
	}
}

func TestShortLogFitsWhole(t *testing.T) {
	long := strings.Repeat("x", 2000)
	want := Digest{Summary: "last", Excerpt: "1: first\n3:   " + long + "\n4: last\n", Lines: 4}
	if got := read(t, "first\r\n\n  "+long+"\nlast", false); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestSummaryWithoutFailure(t *testing.T) {
	for log, want := range map[string]string{
		"":                                   "no output",
		"error: retrying\nuploaded\n----\n":  "uploaded",
		"ok  \ta\t0.1s\nok  \tb\t(cached)\n": "2 packages passed",
		"=== 412 passed, 2 skipped in 3.10s ===\n": "412 passed, 2 skipped",
		"Ran 1 test in 0.001s\n\nOK\n":             "1 passed",
		// A pipe hides the exit status, but not the counts.
		"--- FAIL: TestTax (0.00s)\nFAIL\n": "1 failed: TestTax",
	} {
		if got := read(t, log, false).Summary; got != want {
			t.Errorf("summary of %q is %q, want %q", log, got, want)
		}
	}
}

func TestFailureAfterPassingTestsIsNotCalledAPass(t *testing.T) {
	d := read(t, "=== 4 passed in 0.10s ===\nERROR: coverage of 71% is under 80%\n", true)
	if d.Summary != "ERROR: coverage of 71% is under 80%" {
		t.Errorf("summary is %q", d.Summary)
	}
}

func TestManyFailedTestsAreListedByWholeNames(t *testing.T) {
	var log strings.Builder
	for i := range 500 {
		fmt.Fprintf(&log, "--- FAIL: TestRefund%03d (0.00s)\n", i)
	}
	got := read(t, log.String(), true).Summary
	if !strings.HasPrefix(got, "500 failed: TestRefund000, TestRefund001, ") || !strings.HasSuffix(got, ", …") {
		t.Errorf("summary is %q", got)
	}
}

func TestFloodLeavesRoomForOtherFailures(t *testing.T) {
	var flood strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&flood, "ERROR: attempt %d: connection refused\n", i)
	}
	d := read(t, flood.String()+"ERROR: migration add_tax is missing\n"+flood.String(), true)
	wantExcerpt(t, d, "2001: ERROR: migration add_tax is missing\n", "1: ERROR: attempt 0: connection refused [+3997 similar]\n")
}

func TestErrorsFromPassingGoTestsAreLeftOut(t *testing.T) {
	var passing strings.Builder
	for i := range 200 {
		fmt.Fprintf(&passing, "=== RUN   TestRetry%d\n    retry_test.go:9: error: provoked\n--- PASS: TestRetry%[1]d (0.00s)\n", i)
	}
	d := read(t, passing.String()+chatter(1, 50)+readFile(t, "testdata/go-verbose.log")+chatter(2, 200), true)
	wantExcerpt(t, d, "refund = 90, want 100", "rate for NL is 19")
	if strings.Contains(d.Excerpt, "provoked [+") {
		t.Errorf("a passing test's error is shown as a finding:\n%s", d.Excerpt)
	}
}

func TestFailedStepOfCIJob(t *testing.T) {
	job := "Complete job name: release\n" +
		"##[group]Run ./warm-cache\n\x1b[36;1m./warm-cache\x1b[0m\n##[endgroup]\nerror: cache is cold\n" + chatter(1, 300) +
		"##[group]Run ./publish\n\x1b[36;1m./publish || echo 'fatal: echoed only'\x1b[0m\nshell: /bin/bash\n##[endgroup]\n" + chatter(2, 300) +
		"the tag v2 belongs to another commit\nerror: tag was not pushed\n##[error]Process completed with exit code 3.\n" +
		"##[group]Run ./upload-logs\n\x1b[36;1m./upload-logs\x1b[0m\n##[endgroup]\n" + chatter(3, 300) +
		"Post job cleanup.\nfatal: no submodule\n" + chatter(4, 300)
	job = strings.ReplaceAll("\n"+job, "\n", "\n2026-01-02T15:04:05.0000000Z ")[1:]
	for _, log := range []string{job, unmark(job), strings.ReplaceAll(job, "\n", "\nrelease\tUNKNOWN STEP\t")} {
		d := read(t, log, true)
		wantExcerpt(t, d, "release", "Run ./publish", "610: the tag v2 belongs", "exit code 3")
		if d.Summary != "error: tag was not pushed" || strings.Contains(d.Excerpt, "submodule") {
			t.Errorf("summary is %q, excerpt:\n%s", d.Summary, d.Excerpt)
		}
	}
}

func TestScriptThatSoundsLikeCleanUpIsStillRead(t *testing.T) {
	d := read(t, chatter(1, 200)+"Uploading artifacts for v2\nerror: bucket is full\n", true)
	wantExcerpt(t, d, "202: error: bucket is full\n")
}

func TestRepeatedLinesKeepTheirNumbers(t *testing.T) {
	wantExcerpt(t, read(t, strings.Repeat("y\n", 100_000)+"done\n", false), "100001: done\n")
}

func TestLongLines(t *testing.T) {
	filler := strings.Repeat("é=1;", 40_000)
	progress := strings.Repeat("fetching 10%\r", 20_000)
	d := read(t, filler+" TypeError: cart is null "+filler+"\n"+progress+"fetched\n"+filler+"end", true)
	wantExcerpt(t, d, "TypeError: cart is null", "\n2: fetched\n", "end\n")
	if !strings.Contains(d.Summary, "TypeError: cart is null") {
		t.Errorf("summary is %q", d.Summary)
	}
}

func TestBinaryOutputIsShownSafely(t *testing.T) {
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	wantExcerpt(t, read(t, string(noise)+"\nerror: not a text file\n", true), "error: not a text file")
}

func TestReadErrorKeepsWhatCameBefore(t *testing.T) {
	broken := errors.New("disk gone")
	d, err := Read(io.MultiReader(strings.NewReader("error: first\n"), iotest.ErrReader(broken)), true)
	if !errors.Is(err, broken) || d.Summary != "error: first" {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestMemoryKeptDoesNotGrowWithTheLog(t *testing.T) {
	c := collector{step: new(step)}
	random := rand.New(rand.NewPCG(1, 2))
	heapAfter := func(lines int) int64 {
		for range lines {
			c.add("error: nothing like " + strconv.FormatUint(random.Uint64(), 36))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(1000)
	if grown := heapAfter(50_000) - before; grown > 1<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	runtime.KeepAlive(&c)
}

func FuzzRead(f *testing.F) {
	for _, tool := range tools {
		f.Add(readFile(f, "testdata/"+tool.name+".log"))
	}
	f.Add("##[group]Run x\nenv:\n##[error]\nexit code 0\n\x1b]0;\r#1 2.\n=== RUN  \n--- PASS: \n")
	f.Fuzz(func(t *testing.T, log string) {
		read(t, log, true)
		read(t, strings.Repeat(log+"\n", 1+5000/(len(log)+1)), false)
	})
}

func TestAnExcerptIsNotPaddedWithPassingTests(t *testing.T) {
	var log strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&log, "=== RUN   TestCase%d\n--- PASS: TestCase%d (0.01s)\n", i, i)
	}
	log.WriteString("=== RUN   TestRefund\n    refund_test.go:9: got 4, want 5\n--- FAIL: TestRefund (0.01s)\nFAIL\n")
	got, err := Read(strings.NewReader(log.String()), true)
	if err != nil || !strings.Contains(got.Excerpt, "got 4, want 5") || strings.Count(got.Excerpt, "TestCase") > maxRoutines {
		t.Errorf("%v:\n%s", err, got.Excerpt)
	}
}
