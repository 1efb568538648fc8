package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAutoPassesOverABrokenBubblewrapAndSaysWhy(t *testing.T) {
	f := newFixture(t, Landlock)
	script := "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n"
	must(t, os.Chmod(f.write(f.home+"/bin/bwrap", script), 0o755))
	t.Setenv("PATH", f.home+"/bin")

	box, err := Choose(t.Context(), "", f.data)
	must(t, err)
	if r := box.Describe(); r.Kind != Landlock || !strings.Contains(r.Advice[0], "uid map") {
		t.Errorf("got %+v", r)
	}
	if _, err := Choose(t.Context(), "bubblewrap", f.data); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "user namespaces") {
		t.Errorf("insisting on it gave %v", err)
	}
	if fix := bubblewrapRemedy(true); !strings.Contains(fix, "apparmor_parser") {
		t.Errorf("the fix for Ubuntu is %q", fix)
	}
}

func TestSelfTestFailsWithoutConfinement(t *testing.T) {
	self, err := os.Executable()
	must(t, err)
	err = (&Sandbox{kind: Off, self: self}).selfTest(t.Context(), t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "a hidden file could be opened") {
		t.Errorf("got %v", err)
	}
}

func TestBadInputNamesTheFix(t *testing.T) {
	if _, err := Choose(t.Context(), "docker", t.TempDir()); err == nil || !strings.Contains(err.Error(), `"auto"`) {
		t.Errorf("an unknown setting gave %v", err)
	}
	dir, home := t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	for want, policy := range map[string]Policy{
		"must stay hidden":     {Dir: home},
		"whole file system":    {Dir: "/"},
		"not an absolute path": {Dir: "here"},
		"no such file":         {Dir: dir + "/missing"},
		`service "db"`:         {Dir: dir, Services: map[string]string{"db": "db.example.test:5432"}},
	} {
		if _, err := (&Sandbox{kind: Bubblewrap}).Wrap(policy, []string{"true"}, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", policy, err, want)
		}
	}
}

// BenchmarkStart compares the cost of running true under each kind.
func BenchmarkStart(b *testing.B) {
	for _, kind := range []Kind{Off, Bubblewrap, Landlock} {
		b.Run(string(kind), func(b *testing.B) {
			dir := b.TempDir()
			box, err := Choose(b.Context(), string(kind), dir)
			if err != nil {
				b.Skip(err)
			}
			for b.Loop() {
				c, err := box.Wrap(Policy{Dir: dir}, []string{"true"}, nil)
				must(b, err)
				must(b, (&exec.Cmd{Path: c.Argv[0], Args: c.Argv, Env: c.Env, Dir: c.Dir}).Run())
			}
		})
	}
}
