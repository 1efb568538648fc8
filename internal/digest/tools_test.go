package digest

import (
	"strings"
	"testing"
)

// tools lists the logs in testdata, which the real programs wrote.
var tools = []struct {
	name, summary string
	excerpt       []string
}{
	{"go-plain", "2 failed: TestRefund, TestTax", []string{"pay_test.go:6: refund = 90, want 100", "rate for NL is 19"}},
	{"go-verbose", "2 passed, 2 failed: TestRefund, TestTax", []string{"pay_test.go:6: refund = 90, want 100", "rate for NL is 19"}},
	{"go-json", "2 passed, 2 failed: TestRefund, TestTax", []string{":     pay_test.go:6: refund = 90, want 100\n"}},
	{"go-panic", "1 failed: TestCart (panic: assignment to entry in nil map", []string{"crash_test.go:3"}},
	{"go-race", "1 failed: TestCounter (WARNING: DATA RACE)", []string{"crash_test.go:4", "Previous write"}},
	{"go-build", "1 package did not build: broken/broken.go:2:23: undefined: total", []string{"[build failed]"}},
	{"pytest", "2 passed, 2 failed: Pay::test_refund, Pay::test_tax", []string{"90 != 100", "KeyError: 'NL'", "test_pay.py:6"}},
	{"unittest", "2 passed, 1 failed, 1 error: test_tax, test_refund", []string{"90 != 100", "KeyError: 'NL'", "line 6"}},
	{"python", "json.decoder.JSONDecodeError: Expecting property name", []string{"raw_decode"}},
	{"jest", "1 passed, 1 failed: pay › refunds", []string{"Expected: 100", "Received: 90", "pay.test.js:2"}},
	{"vitest", "1 passed, 1 failed: pay > refunds", []string{"expected 90 to be 100", "pay.test.js:2"}},
	{"node-tap", "2 passed, 1 failed: refunds", []string{"90 !== 100", "pay.test.js:4"}},
	{"node-spec", "2 passed, 1 failed: refunds", []string{"90 !== 100", "pay.test.js:4"}},
	{"cargo-test", "1 passed, 1 failed: refund", []string{"left: 90", "right: 100", "src/lib.rs:2"}},
	{"cargo-build", "error[E0308]: mismatched types", []string{"src/lib.rs:1:21", "expected `u32`"}},
	{"tsc", "pay.ts(1,7): error TS2322", []string{"Cannot find name 'refund'"}},
	{"gcc", "pay.c:3:10: error: ‘total’ undeclared", []string{"return total;", "Error 1"}},
	{"javac", "Pay.java:1: error: incompatible types", []string{"1 error"}},
	{"ctest", "1 passed, 1 failed: refund", []string{"refund (Failed)"}},
}

// wantFound checks a tool's output alone, and lost in the middle of a long log.
func wantFound(t *testing.T, output, summary string, excerpt []string) {
	for _, log := range []string{output, chatter(1, 1000) + output + "\n" + chatter(2, 300)} {
		d := read(t, log, true)
		if !strings.HasPrefix(d.Summary, summary) {
			t.Errorf("summary is %q, want it to start with %q", d.Summary, summary)
		}
		wantExcerpt(t, d, excerpt...)
	}
}

func TestRecordedTools(t *testing.T) {
	for _, tool := range tools {
		t.Run(tool.name, func(t *testing.T) {
			wantFound(t, readFile(t, "testdata/"+tool.name+".log"), tool.summary, tool.excerpt)
		})
	}
}

// These logs are written in each tool's format, not recorded.
func TestOtherFormats(t *testing.T) {
	for name, c := range map[string]struct {
		log, summary string
		excerpt      []string
	}{
		"maven": {`[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.05 s <<< FAILURE! -- in shop.PayTest
[ERROR] shop.PayTest.refund -- Time elapsed: 0.01 s <<< FAILURE!
org.opentest4j.AssertionFailedError: expected: <100> but was: <90>
	at org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:531)
	at shop.PayTest.refund(PayTest.java:14)
[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0
[INFO] BUILD FAILURE`, "2 passed, 1 failed: shop.PayTest.refund", []string{"but was: <90>", "PayTest.java:14", "BUILD FAILURE"}},
		"gradle": {`PayTest > refund() FAILED
    org.opentest4j.AssertionFailedError at PayTest.java:14
3 tests completed, 1 failed
> Task :test FAILED`, "2 passed, 1 failed: PayTest > refund()", []string{"PayTest.java:14", ":test FAILED"}},
		"rspec": {`  1) Pay refunds
     Failure/Error: expect(refund).to eq(100)
       expected: 100
            got: 90
     # ./spec/pay_spec.rb:4:in 'block (2 levels)'
3 examples, 1 failure
rspec ./spec/pay_spec.rb:3 # Pay refunds`, "2 passed, 1 failed: Pay refunds", []string{"got: 90", "pay_spec.rb:4"}},
		"phpunit": {`There was 1 failure:
1) PayTest::testRefund
Failed asserting that 90 is identical to 100.
/src/tests/PayTest.php:12
FAILURES!
Tests: 3, Assertions: 3, Failures: 1.`, "2 passed, 1 failed: PayTest::testRefund", []string{"identical to 100", "PayTest.php:12"}},
		"dotnet": {`  Failed Shop.PayTests.Refund [4 ms]
  Error Message:
   Assert.Equal() Failure: Values differ
Expected: 100
Actual:   90
     at Shop.PayTests.Refund() in /src/PayTests.cs:line 12
Failed!  - Failed:     1, Passed:     2, Skipped:     0, Total:     3, Duration: 9 ms - Shop.dll (net8.0)`,
			"2 passed, 1 failed: Shop.PayTests.Refund", []string{"Actual:   90", "PayTests.cs:line 12"}},
		"docker": {`#7 [3/4] RUN apt-get install -y libshop
#7 0.412 Reading package lists...
#7 0.901 E: Unable to locate package libshop
#7 ERROR: process "/bin/sh -c apt-get install -y libshop" did not complete successfully: exit code: 100`,
			"E: Unable to locate package libshop", []string{"[3/4] RUN", "exit code: 100"}},
		"terraform": {`╷
│ Error: Unsupported argument
│
│   on main.tf line 4, in resource "null_resource" "shop":
│    4:   colour = "red"
│
│ An argument named "colour" is not expected here.
╵`, "Error: Unsupported argument", []string{"main.tf line 4", `named "colour"`}},
		"cmake": {`CMake Error at CMakeLists.txt:3 (find_package):
  Could NOT find ZLIB (missing: ZLIB_LIBRARY)
-- Configuring incomplete, errors occurred!`, "CMake Error at CMakeLists.txt:3 (find_package): Could NOT find ZLIB", []string{"Configuring incomplete"}},
		"eslint": {`/src/pay.js
  3:7  error  'total' is never used  no-unused-vars
✖ 1 problem (1 error, 0 warnings)`, "3:7 error 'total' is never used", []string{"/src/pay.js", "1 problem"}},
		"linter": {"pay.py:1:8: F401 'os' imported but unused", "pay.py:1:8: F401", []string{"F401"}},
		"npm": {`npm error code ERESOLVE
npm error ERESOLVE unable to resolve dependency tree
npm error Found: react@19.0.0`, "npm error ERESOLVE unable to resolve", []string{"react@19.0.0"}},
		"shell":      {"+ cp app.env /etc/shop\ncp: cannot stat 'app.env': No such file or directory", "cp: cannot stat", []string{"+ cp app.env"}},
		"memory":     {"./build.sh: line 4:  812 Killed    node bundle.js", "./build.sh: line 4: 812 Killed", []string{"node bundle.js"}},
		"go timeout": {"panic: test timed out after 10m0s\n\trunning tests:\n\t\tTestDrain (10m0s)", "panic: test timed out after 10m0s", []string{"TestDrain"}},
	} {
		t.Run(name, func(t *testing.T) { wantFound(t, c.log, c.summary, c.excerpt) })
	}
}
