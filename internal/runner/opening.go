package runner

import (
	"cmp"
	"context"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/sandbox"
)

var systemName = lazy.Regexp(`(?m)^PRETTY_NAME="?([^"(\n]+)`)

// describeMachine tells a Worker what is true where its commands run.
func (r *Runner) describeMachine(ctx context.Context, workspace string) string {
	kind := r.confiner.Report().Kind
	if kind == link.NoSandbox {
		return "This machine has no working sandbox, so every command is refused."
	}
	system := map[string]string{"darwin": "macOS"}[runtime.GOOS]
	release, _ := os.ReadFile("/etc/os-release") // not every system has one
	if match := systemName().FindSubmatch(release); match != nil {
		system = record.Line(strings.TrimSpace(string(match[1])), 40)
	}
	programs := r.confiner.Programs(ctx)
	text := "Machine: " + strings.Join(append([]string{cmp.Or(system, runtime.GOOS) + " " + runtime.GOARCH}, programs...), ", ") + "."
	if kind != sandbox.Off {
		text += " No sudo or containers."
		if slices.Contains(programs, "chromium") || slices.Contains(programs, "google-chrome") {
			text += " Chromium needs --no-sandbox."
		}
	}
	text += " Each command gets a fresh shell in the clone. " + whatLasts(kind)
	text += " Network: package downloads" + r.describeServices(workspace) + "; other hosts wait for a person's approval."
	return r.workspaces.Sanitize(text)
}

func whatLasts(kind sandbox.Kind) string {
	switch {
	case !sandbox.HasMachines():
		return "Files and $TMPDIR (use it, not /tmp) last until you end; background processes end with their command."
	case kind == sandbox.Bubblewrap:
		return "Files, /tmp and background processes last until you end."
	case kind == sandbox.Landlock:
		return "Files, $TMPDIR (/tmp is closed) and background processes last until you end. Other programs may hold a port."
	}
	return "Files, $TMPDIR and background processes last until you end. Other programs may hold a port."
}

// describeServices leaves out the address of a socket, which is a path of this machine's.
func (r *Runner) describeServices(workspace string) string {
	source, _ := r.workspaces.Source(workspace) // an unknown one has none
	text := ", your own localhost servers"
	for _, name := range slices.Sorted(maps.Keys(source.Services)) {
		address := source.Services[name]
		if strings.Contains(address, "/") {
			address = "its usual socket"
		}
		text += ", " + name + " at " + address
	}
	return text
}
