package digest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func failuresIn(t *testing.T, log string) (names []string) {
	tests, err := Failures(strings.NewReader(log))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		names = append(names, test.Scope+"|"+test.Name)
	}
	return names
}

func TestFailuresNamesEachFailedTestOnce(t *testing.T) {
	for log, want := range map[string]string{
		"go-plain":   "shop pay|TestRefund, shop pay|TestTax",
		"go-verbose": "shop pay|TestRefund, shop pay|TestTax",
		"go-json":    "shop pay|TestRefund, shop pay|TestTax",
		"go-build":   "",
		"pytest":     "test_pay Pay|test_refund, test_pay Pay|test_tax",
		"unittest":   "test_pay Pay|test_tax, test_pay Pay|test_refund",
		"jest":       "pay test js pay|refunds",
		"vitest":     "pay test js pay|refunds",
		"node-spec":  "|refunds",
		"node-tap":   "|refunds",
		"cargo-test": "|refund",
		"ctest":      "|refund",
		"gcc":        "",

		"--- FAIL: TestNew (0s)\nFAIL\ta/x\t0.1s\n--- FAIL: TestNew (0s)\nFAIL\ta/y\t0.1s":       "a x|TestNew, a y|TestNew",
		"[ERROR] com.shop.PayTest.tax[2] -- Time elapsed: 0.1 s <<< FAILURE!":                    "com shop PayTest|tax",
		"[ERROR] tax(com.shop.PayTest)  Time elapsed: 0.1 s  <<< ERROR!":                         "com shop PayTest|tax",
		"PayTest > tax() FAILED\n> Task :test FAILED":                                            "PayTest|tax",
		"test pay::tests::tax ... FAILED\ntest pay::tests::fee ... ok":                           "pay tests|tax",
		"1) Shop\\PayTest::testTax":                                                              "Shop PayTest|testTax",
		"FAILED a/test_x.py::test_y[a.b::c d] - E\nERROR a/test_z.py - ImportError":              "a test_x|test_y",
		"To do:\n1) mend it (FAILED before)\n● call Sam\n___ Notes ___\n--- PASS: TestFAIL (0s)": "",
		"FAIL src/a.test.ts\n  ● Test suite failed to run\n  ● Console":                          "",
	} {
		text := log
		if !strings.Contains(log, " ") {
			text = readFile(t, "testdata/"+log+".log")
		}
		if got := strings.Join(failuresIn(t, text), ", "); got != want {
			t.Errorf("%s: got %q, want %q", log, got, want)
		}
	}
}

func TestFailuresHasALimit(t *testing.T) {
	var log strings.Builder
	for i := range 500 {
		fmt.Fprintf(&log, "--- FAIL: Test%d (0s)\n", i)
	}
	if got := failuresIn(t, log.String()); len(got) != MaxFailures {
		t.Errorf("%d tests", len(got))
	}
}

func TestFailuresInRealLogs(t *testing.T) {
	wants := map[string]string{
		"go-redis-pubsub-channel-timeout-batch5-v2-001": "|PubSub [It] should ChannelMessage",
		"pip-pytest-network-github-v2-001":              "tests functional test_truststore|test_no_truststore_can_install",
		"pnpm-jest-config-v2-001":                       "test config get ts|pnpm config get reads npm options but ignores other settings from .npmrc",
		"pytest-pandas-001":                             "pandas tests reshape concat test_append TestAppend|test_append_dtype_coerce",
	}
	for _, s := range loadSamples(t) {
		got := failuresIn(t, s.log)
		t.Log(s.name, len(got), got[:min(len(got), 5)])
		if want := wants[s.name]; want == "" && len(got) > 0 || want != "" && !slices.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", s.name, got, want)
		}
	}
}
