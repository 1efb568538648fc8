package toolchain

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"earshot/internal/lazy"
)

// notable are the programs that a Worker is told of.
const notable = "go node npm pnpm yarn corepack bun deno python3 uv poetry cargo " +
	"java mvn gradle ruby dotnet gcc clang make cmake chromium google-chrome"

var versionNumber = lazy.Regexp(`\d+\.\d+(\.\d+)?|\d+`)

// Programs returns the notable ones that a job can run, such as "go 1.26.1" and "make".
// Versions that are not known by the time ctx ends are left out.
func (s *Set) Programs(ctx context.Context) (programs []string) {
	versions := s.versions.get(ctx)
	for name := range strings.FieldsSeq(notable) {
		if slices.ContainsFunc(s.path(), func(dir string) bool { return exists(dir, name) }) && versions[name] != broken {
			programs = append(programs, strings.TrimSpace(name+" "+versions[name]))
		}
	}
	return programs
}

// broken is the version of a program that is there and does not run, as a manager's shim may be.
const broken = "broken"

var (
	javaVersion = lazy.Regexp(`(?m)^JAVA_VERSION="(.*)"`)
	venvVersion = lazy.Regexp(`(?m)^version(?:_info)? *= *(.*)`)
)

// askVersions finds those of the languages. It starts no JVM, and nothing from a workspace.
func (s *Set) askVersions(ctx context.Context) (map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	java, _ := filepath.EvalSymlinks(s.find("java")) // without one there is no file to read
	versions := map[string]string{
		"go":      versionNumber().FindString(s.goEnv()["GOVERSION"]),
		"java":    versionNumber().FindString(javaVersion().FindString(s.settings(java, "../../release"))),
		"python3": versionNumber().FindString(venvVersion().FindString(venvSettings(s.activeEnvironment()))),
	}
	asked := []string{"node", "cargo", "ruby"}
	if versions["python3"] == "" {
		asked = append(asked, "python3")
	}
	answers := make([]string, len(asked))
	var all sync.WaitGroup
	for i, name := range asked {
		if program := s.find(name); program != "" {
			all.Go(func() { answers[i] = s.versionOf(ctx, program) })
		}
	}
	all.Wait()
	for i, name := range asked {
		versions[name] = answers[i]
	}
	return versions, nil
}

func (s *Set) versionOf(ctx context.Context, program string) string {
	out, err := inScratch(s.notes, func(scratch string) ([]byte, error) {
		return s.runAsJob(ctx, scratch, "", probe{program: program, args: []string{"--version"}})
	})
	if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
		return broken
	}
	return versionNumber().FindString(string(out))
}
