package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// WriteFiles writes files under a folder, by their slash-separated paths.
func WriteFiles(tb testing.TB, dir string, files map[string]string) {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(dir, filepath.FromSlash(name))
		must(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		must(tb, os.WriteFile(path, []byte(content), 0o644))
	}
}

// ReadFile returns a file of the workspace, or "" if there is none.
func (w *World) ReadFile(name string) string {
	content, _ := os.ReadFile(filepath.Join(w.Workspace, name))
	return string(content)
}

// Git runs git in the workspace and returns its output.
func (w *World) Git(args ...string) string {
	w.tb.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = w.Workspace, w.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.tb.Fatalf("git %q: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Commit commits everything in the workspace and returns the commit's hash.
func (w *World) Commit(message string) string {
	w.tb.Helper()
	w.Git("add", "-A")
	w.Git("commit", "-q", "--allow-empty", "-m", message)
	return w.Git("rev-parse", "HEAD")
}
