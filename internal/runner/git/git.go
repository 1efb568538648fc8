// Package git runs git in repositories that no Worker can write to.
//
// Start at [In]. No command runs a hook, asks a question or starts upkeep, and
// the merges and rewrites here touch no file of a work tree.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"earshot/internal/record"
)

// A Repo is where and how git is run. Its methods that return one leave it as it is.
type Repo struct {
	Dir   string
	env   []string
	plain bool
	stdin io.Reader
	held  *os.File
}

// In returns the repository around a folder.
func In(dir string) Repo { return Repo{Dir: dir} }

// Bare returns one of Earshot's own repositories, which have no files.
func Bare(dir string) Repo {
	return In(dir).With("GIT_DIR="+dir).Plain().Set("core.fsync", "committed")
}

// With adds variables.
func (r Repo) With(env ...string) Repo {
	r.env = slices.Concat(r.env, env)
	return r
}

// Set adds a setting. Neither part may hold a quote.
func (r Repo) Set(key, value string) Repo {
	const name = "GIT_CONFIG_PARAMETERS="
	settings := name
	for _, pair := range r.env {
		if strings.HasPrefix(pair, name) {
			settings = pair + " "
		}
	}
	return r.With(settings + "'" + key + "=" + value + "'")
}

// Plain leaves out the settings of the user and of the system.
func (r Repo) Plain() Repo {
	r.plain = true
	return r
}

// Holding has git, and all that it starts, keep a file open, and so any lock on it.
func (r Repo) Holding(file *os.File) Repo {
	r.held = file
	return r
}

// Reading gives the next command its input.
func (r Repo) Reading(input io.Reader) Repo {
	r.stdin = input
	return r
}

// Given is [Repo.Reading] for a text.
func (r Repo) Given(text string) Repo { return r.Reading(strings.NewReader(text)) }

// Lines is [Repo.Given] for an option such as --stdin.
func (r Repo) Lines(lines []string) Repo { return r.Given(ended(lines, "\n")) }

// Paths is [Repo.Given] for an option such as -z --stdin.
func (r Repo) Paths(paths []string) Repo { return r.Given(ended(paths, "\x00")) }

func ended(items []string, end string) string {
	return strings.Join(append(slices.Clip(items), ""), end)
}

var settings = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false",
	"-c", "core.safecrlf=false", "-c", "core.quotePath=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	// By the user's push options, GitLab would open a merge request and merge it.
	"-c", "push.pushOption=",
}

// environment is the user's, whose settings a fetch needs, without whatever
// would aim git at another repository or let it ask a question.
func (r Repo) environment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		kept := []string{"GIT_SSH", "GIT_SSL_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_PROXY_", "GIT_CEILING_"}
		return strings.HasPrefix(variable, "GIT_") &&
			!slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	if r.plain {
		env = append(env, "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	}
	return slices.Concat(env, Earshot.Env(), []string{
		"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	}, r.env)
}

// Stream runs git and sends its output to stdout.
func (r Repo) Stream(ctx context.Context, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(settings, args)...)
	cmd.Dir, cmd.Env = r.Dir, r.environment()
	stderr := &Head{Limit: 4 << 10}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.stdin, stdout, stderr
	if r.held != nil {
		cmd.ExtraFiles = []*os.File{r.held}
	}
	// In its own session, neither git nor ssh has a terminal to ask on. TERM
	// lets git remove its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	switch err := cmd.Run(); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(stderr.Data) > 0:
		return fmt.Errorf("git %s: %s", args[0], record.Line(string(stderr.Data), 600))
	default:
		return fmt.Errorf("git %s: %w", args[0], err)
	}
}

// Run runs git for its effect.
func (r Repo) Run(ctx context.Context, args ...string) error { return r.Stream(ctx, nil, args...) }

// Text returns git's output without its last line break.
func (r Repo) Text(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	err := r.Stream(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// List returns the entries that git prints for -z.
func (r Repo) List(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.Text(ctx, args...)
	return Split(out), err
}

// Split returns the entries of a list that git made for -z.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

// A Head keeps the start of a stream and counts all of it.
type Head struct {
	Limit int
	Data  []byte
	Total int64
}

func (h *Head) Write(p []byte) (int, error) {
	h.Data = append(h.Data, p[:min(len(p), h.Limit-len(h.Data))]...)
	h.Total += int64(len(p))
	return len(p), nil
}

// Version returns that of the git on PATH, or an error if it cannot merge without a work tree.
func Version(ctx context.Context) (string, error) {
	version, _ := In("/").Text(ctx, "version")
	var major, minor int
	if _, err := fmt.Sscanf(version, "git version %d.%d", &major, &minor); err != nil || major*1000+minor < 2038 {
		return "", errors.Join(ctx.Err(), errors.New("git 2.38 or newer is not on PATH; install it, since Workers work in clones"))
	}
	return version, nil
}
