package housekeeping

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

var goModule = map[string]string{
	"go.mod": "module shop\n\ngo 1.25\n",
	"shop_test.go": `package shop
import (_ "database/sql"; _ "embed"; _ "encoding/csv"; _ "encoding/json"; _ "encoding/xml"; _ "html/template"; _ "log/slog"
	_ "net/http/httptest"; _ "net/http/httputil"; _ "os/exec"; _ "os/signal"; _ "testing/fstest"; _ "testing/synctest"; "testing")
func TestShop(*testing.T) {}
`,
}

// withDefaultGoCache starts Earshot as most users do: GOCACHE is not set, and
// the cache is in its usual place.
func withDefaultGoCache(t *testing.T) *site {
	s := &site{t: t, World: rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, obedient)})}
	i := slices.IndexFunc(s.Env, func(pair string) bool { return strings.HasPrefix(pair, "GOCACHE=") })
	for _, caches := range []string{".cache", "Library/Caches"} {
		rig.WriteFiles(t, s.Home, map[string]string{caches + "/other": ""})
		if err := os.Symlink(strings.TrimPrefix(s.Env[i], "GOCACHE="), filepath.Join(s.Home, caches, "go-build")); err != nil {
			t.Fatal(err)
		}
	}
	s.Env = slices.Delete(s.Env, i, i+1)
	s.start()
	return s
}

func TestWorkersFindGosStandardLibraryBuilt(t *testing.T) {
	t.Parallel()
	s := withDefaultGoCache(t)
	seeds := filepath.Join(s.Data, "runner", "go-build")
	s.hire("true", "done", record.WorkerDone)
	if _, err := os.Stat(seeds); err == nil {
		t.Fatal("a workspace with no Go in it has a Go cache")
	}

	rig.WriteFiles(t, s.Workspace, goModule)
	asUser := exec.Command("go", "test")
	asUser.Dir, asUser.Env = s.Workspace, s.Env
	if output, err := asUser.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	rig.WriteFiles(t, seeds, map[string]string{"go1.1/seeded": ""})
	s.hire("ls", "done", record.WorkerDone)
	rig.Eventually(t, "the cache to be filled", func() bool {
		marks, _ := filepath.Glob(filepath.Join(seeds, "go1.*.*", "seeded"))
		return len(marks) > 0
	})
	output := s.Output(s.hire("go test -x ./...", "done", record.WorkerDone).Jobs[0])
	if compiled := strings.Count(output, " -std "); compiled > 0 || !strings.Contains(output, "ok  \tshop") {
		t.Errorf("a new Worker compiled %d standard packages, and ended:\n%s", compiled, record.Tail(output, 1000))
	}
	if kept, _ := filepath.Glob(filepath.Join(seeds, "*")); len(kept) != 1 {
		t.Errorf("want one version's cache, have %q", kept)
	}
}
