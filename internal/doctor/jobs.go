package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"earshot/internal/config"
	"earshot/internal/record"
	"earshot/internal/runner"
	"earshot/internal/runner/sandbox"
)

// A step is one piece of real work that a job must be able to do.
type step struct {
	name, does string
	// needs is a program without which the step is left out.
	needs string
	// The command passes if it succeeds and prints want.
	command, want string
	// fix is for every system, and macFix replaces it on macOS.
	fix, macFix string
}

const (
	trialURL = "https://" + runner.TrialHost
	// seatbeltLog shows what the profile has refused.
	seatbeltLog = "To see what Seatbelt denied, run: log show --last 2m --predicate 'sender == \"Sandbox\"'"
	readPaths   = "If the output names a file or folder, add it to workspace.read_paths."
)

var steps = []step{
	{
		name: "commit", does: "a job made a git commit",
		command: `set -e; echo tried >tried; git add tried; git commit -qm 'Try a commit'; git show --stat --format=%s`, want: "1 file changed",
		fix:    "Jobs use the first git on your PATH. " + readPaths,
		macFix: "Apple's git needs `xcode-select --install`, or with Xcode `sudo xcodebuild -license`; Homebrew's needs neither. " + readPaths,
	},
	{
		name: "terminal", does: "a job opened a terminal", command: runner.TerminalCommand, want: "24 80",
		fix:    "Jobs need stty on your PATH, and a free terminal: compare `sysctl kernel.pty.nr kernel.pty.max`.",
		macFix: "Jobs need stty on your PATH. Tests that drive a terminal will fail here; run those on a Linux runner.",
	},
	{
		name: "download", does: "a job downloaded over HTTPS through the broker", want: "refs/tags/served",
		command: `if command -v curl >/dev/null; then curl -fsS ` + trialURL + `/file; else git ls-remote ` + trialURL + `/repo; fi`,
		fix: "The first curl on your PATH, or else git, must go by HTTPS_PROXY and by CURL_CA_BUNDLE or GIT_SSL_CAINFO; " +
			"one from a snap cannot run in a job. A firewall must allow loopback. " + readPaths,
	},
	{
		name: "go", does: "a job's go command reached a module proxy through the broker", needs: "go", want: "v1.2.3",
		command: `cd "$TMPDIR" && GOFLAGS= GONOPROXY=none GOTOOLCHAIN=local go list -m -retracted -versions example.com/tried`,
		fix:     "Jobs use the first go on your PATH, with the GOROOT that `go env` names. " + readPaths,
	},
}

func checkWorkspaces(cfg *config.Config) Check {
	paths, err := runner.CheckWorkspaces(cfg)
	if len(paths) == 0 {
		paths = []string{"none is configured, so it is the folder that Earshot starts in"}
	}
	return checked("workspace", strings.Join(paths, ", "), err)
}

// checkJobs runs the steps as a Worker's jobs. It works in the data folder if it can, whose path and file system matter.
func checkJobs(ctx context.Context, cfg *config.Config, data string) (checks []Check) {
	if _, err := os.Stat(data); err != nil {
		data = os.TempDir()
	}
	trial, err := runner.OpenTrial(ctx, cfg, data)
	if err != nil {
		return []Check{checked("jobs", "", fmt.Errorf("a trial Worker could not start: %w", err))}
	}
	for _, s := range steps {
		if _, err := exec.LookPath(s.needs); s.needs == "" || err == nil {
			output, err := trial.Run(ctx, s.command)
			checks = append(checks, s.judge(trial.Kind(), output, err))
		}
	}
	if err := trial.Close(); err != nil {
		checks = append(checks, checked("jobs", "the trial Worker's files remain", nil).warn(err.Error()))
	}
	return checks
}

func (s step) judge(kind sandbox.Kind, output string, err error) Check {
	if err == nil && strings.Contains(output, s.want) {
		return checked(s.name, s.does, nil)
	} else if err == nil {
		err = fmt.Errorf("it did not print %q", s.want)
	}
	if s.name == "terminal" && kind == sandbox.Landlock && strings.Contains(output, "/dev/ptmx") {
		return checked(s.name, "Landlock lets no job open a terminal", nil).warn("Tests that drive one need bubblewrap.")
	}
	check := checked(s.name, "", fmt.Errorf("this failed in a job: %s", record.Line(err.Error(), 300)))
	check.Details, check.Advice = []string{"$ " + s.command}, []string{s.fix}
	for line := range strings.Lines(record.Tail(output, 2000)) {
		check.Details = append(check.Details, record.Line(line, 300))
	}
	if runtime.GOOS == "darwin" && s.macFix != "" {
		check.Advice[0] = s.macFix
	}
	if kind == sandbox.Seatbelt {
		check.Advice = append(check.Advice, seatbeltLog)
	}
	// Only projects in Go need this one.
	if s.needs != "" {
		check.Status = Warning
	}
	return check
}
