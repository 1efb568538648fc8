package sandbox

import (
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// A rule for such a file would end a Worker's servers each time that a daemon writes it anew, as CUPS does.
func TestWhatTheUserCannotOpenNeedsNoRule(t *testing.T) {
	dir, err := os.MkdirTemp("", "etc")
	must(t, err)
	defer os.RemoveAll(dir)
	must(t, os.Chmod(dir, 0o755))
	must(t, os.WriteFile(dir+"/closed", nil, 0))
	must(t, os.Mkdir(dir+"/passable", 0))
	must(t, os.Chmod(dir+"/passable", 0o111))
	var hidden []string
	onSpareThread(func() {
		const nobody = 65534
		_, _, _ = unix.RawSyscall(unix.SYS_SETRESUID, nobody, nobody, 0) // only root needs it, and only this thread gets it
		hidden = notPublic(dir, func(string) {})
	})
	if !slices.Equal(hidden, []string{dir + "/passable"}) {
		t.Errorf("hidden are %q", hidden)
	}
}
