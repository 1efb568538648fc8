package credentials

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"earshot/e2e/rig"
)

func TestDoctorTriesRealJobsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Steps()})
	data := filepath.Join(w.Home, "Application Support", strings.Repeat("long", 30))
	if err := os.MkdirAll(data, 0o700); err != nil {
		t.Fatal(err)
	}
	wantAll(t, w.MustRun("doctor", "--data", data), "made a git commit", "opened a terminal", "downloaded over HTTPS", "reached a module proxy")
	if runtime.GOOS == "linux" {
		w.Configure(rig.Options{Top: `sandbox = "landlock"`})
		wantAll(t, w.MustRun("doctor", "--data", data), "made a git commit", "lets no job open a terminal", "downloaded over HTTPS")
	}
	left, _ := filepath.Glob(data + "/*")
	if annexes, _ := filepath.Glob(w.Home + "/.earshot*"); len(left)+len(annexes) > 0 {
		t.Errorf("it left %q and %q", left, annexes)
	}
}

func TestDoctorNamesAFailedJobAndAMissingWorkspace(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Steps(), Config: "[workspaces.gone]\npath = '/no/such/folder'"})
	bin := filepath.Join(w.Home, "bin")
	if err := os.MkdirAll(bin, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(bin+"/curl", []byte("#!/bin/sh\necho 'curl: (60) unknown issuer'; exit 60\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "PATH="+bin+":"+os.Getenv("PATH"))
	output, code := w.Run("doctor")
	if code != 1 {
		t.Errorf("the exit code is %d", code)
	}
	wantAll(t, output, "failed   workspace", "/no/such/folder cannot be used", "failed   download", "unknown issuer", "CURL_CA_BUNDLE", "ok       commit")
}
