package terminal

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// bareDemo is the demo with only these programs on its PATH. Whatever it leaves
// in the home or the temporary folder fails the test.
func bareDemo(t *testing.T, programs ...string) (cmd *exec.Cmd, bin string) {
	bin, home, temporary := t.TempDir(), t.TempDir(), t.TempDir()
	for _, name := range append(programs, "sh", "sleep") {
		if err := os.Symlink(testenv.Program(t, name), filepath.Join(bin, name)); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() {
		for _, dir := range []string{home, temporary} {
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("the demo left %v in %s", left, dir)
			}
		}
	})
	cmd = exec.Command(rig.Binary(t), "demo")
	cmd.Dir, cmd.Env = home, []string{"PATH=" + bin, "HOME=" + home, "TMPDIR=" + temporary, "GIT_DIR=" + filepath.Join(home, "theirs")}
	return cmd, bin
}

func TestTheDemoPlaysItsStory(t *testing.T) {
	t.Parallel()
	cmd, _ := bareDemo(t, "git")
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	t.Log(string(output))
	// A stop is a request, so the slow job may end on either side of the report.
	rest := string(output)
	contains(t, rest, "(cancelled)")
	for _, phrase := range []string{"the model is scripted", "$ sh test.sh\n", "409 Conflict", "reports: done", "+  echo", "Checked with git"} {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", phrase, output)
		}
	}
}

func TestTheDemoFailsIfItsStoryDoes(t *testing.T) {
	t.Parallel()
	cmd, bin := bareDemo(t)
	git := "#!/bin/sh\ncase \" $* \" in *' clone '*) echo 'no clones here' >&2; exit 1;; esac\nexec " + testenv.Program(t, "git") + " \"$@\"\n"
	if err := os.WriteFile(filepath.Join(bin, "git"), []byte(git), 0o755); err != nil {
		t.Fatal(err)
	}
	// A script that was written a moment ago is busy until no fork holds it open.
	rig.Eventually(t, "the script to be runnable", func() bool { return exec.Command(filepath.Join(bin, "git"), "version").Run() == nil })
	output, _ := cmd.CombinedOutput()
	if contains(t, string(output), "the demo went wrong"); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("exit code %d", cmd.ProcessState.ExitCode())
	}
}

func TestCtrlCEndsTheDemoCleanly(t *testing.T) {
	t.Parallel()
	cmd, _ := bareDemo(t, "git")
	s := sit(t, cmd)
	s.sees("e2e: checkout")
	s.types("\x03")
	s.exits(130)
}
