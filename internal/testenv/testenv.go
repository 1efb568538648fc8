// Package testenv finds what tests need from outside the repository.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test with a notice, or fails it in CI, where every outside
// program is meant to be installed.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatalf("%s is missing, and CI must have it", what)
	}
	tb.Skipf("skipped: %s is missing", what)
}

// Program returns the path of an outside program, or calls [Missing].
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, name)
	}
	return path
}

// start is the folder of the package under test, read before any test can leave it.
var start, _ = os.Getwd()

// Root returns the root of the repository.
func Root() string {
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	return start
}

// Samples returns a folder of third-party samples, such as "ci-logs". They are
// kept beside the repository, not in it, so the test skips without them.
func Samples(tb testing.TB, name string) string {
	tb.Helper()
	dir := filepath.Join(Root(), "..", "shared", "data", name)
	if _, err := os.Stat(dir); err != nil {
		tb.Skipf("skipped: no samples at %s", dir)
	}
	return dir
}
