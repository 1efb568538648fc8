package toolchain

import (
	"context"
	"errors"
	"fmt"
	"go/version"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/runner/toolchain/gocache"
)

// ShareGoCache lays each job's Go build cache over a read-only one, which program
// serves (see [gocache.Reexec]). That is GOCACHE if the user has set it, and else
// a folder under seeds that [Set.SeedGoCache] fills. The user's default cache is
// not shown, since it holds their other projects and what their tests printed.
// Call this before any other method.
func (s *Set) ShareGoCache(program, seeds string) { s.program, s.seeds = program, seeds }

func (s *Set) sharedGoCache(golang goEnv) string {
	switch own := s.vars["GOCACHE"]; {
	case golang == nil || s.program == "" || !exists(s.program):
		return ""
	case filepath.IsAbs(own):
		return own
	}
	return filepath.Join(s.seeds, filepath.Base("/"+golang.version()))
}

func (g goEnv) version() string {
	name, _, _ := strings.Cut(g["GOVERSION"], " ")
	return "go" + strings.TrimPrefix(name, "go")
}

func (s *Set) goCacheLayers(golang goEnv) string {
	if shared := s.sharedGoCache(golang); shared != "" && exists(shared) {
		return gocache.Command(s.program, shared)
	}
	return ""
}

func (s *Set) goCachePaths(golang goEnv) []string {
	if s.goCacheLayers(golang) == "" {
		return nil
	}
	return []string{s.program, s.sharedGoCache(golang)}
}

// seedPackages, with what they import, are most of what Go projects use of the
// standard library.
const seedPackages = `testing runtime/pprof testing/synctest testing/fstest net/http/httptest net/http/httputil
	database/sql encoding/json encoding/xml encoding/csv html/template log/slog os/exec os/signal embed regexp`

// SeedGoCache puts the standard library in the shared cache, once for each
// version of Go, in place of any other version's. It copies what the user has built
// and compiles the rest, at the lowest priority and from no file that a job can write.
func (s *Set) SeedGoCache(ctx context.Context) error {
	golang := goEnv(s.golang.get(ctx))
	seed := s.sharedGoCache(golang)
	if seed == "" || seed == s.vars["GOCACHE"] || exists(seed, "seeded") {
		return nil
	}
	if name := golang.version(); version.IsValid(name) && version.Compare(name, "go1.24") < 0 {
		return nil // it has no GOCACHEPROG, so no job could read the cache
	}
	others, _ := os.ReadDir(s.seeds) // there are none at first
	for _, other := range others {
		if other.Name() != filepath.Base(seed) {
			_ = os.RemoveAll(filepath.Join(s.seeds, other.Name())) // it only takes up room
		}
	}
	module := filepath.Join(seed, "module")
	source := "package seed\n"
	for name := range strings.FieldsSeq(seedPackages) {
		if exists(golang["GOROOT"], "src", name) {
			source += fmt.Sprintf("import _ %q\n", name)
		}
	}
	err := errors.Join(os.MkdirAll(module, 0o700),
		os.WriteFile(filepath.Join(module, "go.mod"), []byte("module seed\n"), 0o600),
		os.WriteFile(filepath.Join(module, "seed_test.go"), []byte(source), 0o600))
	if err != nil {
		return err
	}
	// Unlike go build, this also leaves what vet knows of each package.
	environ := append(s.trustedOnly(s.environ), "GOCACHE="+seed, "GOWORK=off", "GOPROXY=off", "GOTOOLCHAIN=local", noGoTelemetry,
		"GOCACHEPROG="+gocache.CopyCommand(s.program, golang["GOCACHE"]))
	cmd := command(ctx, module, environ, "nice", "-n", "19", filepath.Join(golang["GOROOT"], "bin", "go"), "test")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go test: %w: %.500s", err, output)
	}
	return os.WriteFile(filepath.Join(seed, "seeded"), nil, 0o600)
}
