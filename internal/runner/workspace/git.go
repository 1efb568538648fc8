package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"earshot/internal/record"
)

// Identity is the environment that names the author of Earshot's commits.
func Identity() []string {
	return []string{
		"GIT_AUTHOR_NAME=Earshot", "GIT_AUTHOR_EMAIL=earshot@localhost",
		"GIT_COMMITTER_NAME=Earshot", "GIT_COMMITTER_EMAIL=earshot@localhost",
	}
}

// A git runs git in a repository that no Worker can write to.
type git struct {
	dir   string
	env   []string
	stdin string
}

func (g git) with(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

// plain leaves the user's settings out, as they are for jobs, so that a new
// clone looks unchanged to them.
func (g git) plain() git { return g.with("GIT_CONFIG_GLOBAL=" + os.DevNull) }

// given has git read a text on its input.
func (g git) given(text string) git {
	g.stdin = text
	return g
}

// fed gives git a list of paths on its input, for an option such as -z --stdin.
func (g git) fed(paths []string) git { return g.given(strings.Join(paths, "\x00") + "\x00") }

// gitSettings keep a command from running hooks or leaving work behind it.
var gitSettings = []string{
	"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false",
	"-c", "core.safecrlf=false", "-c", "core.quotePath=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
}

// gitEnvironment is the user's, whose settings a fetch needs, without whatever
// would aim git at another repository or let it ask a question.
func gitEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		kept := []string{"GIT_SSH", "GIT_SSL_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_PROXY_", "GIT_CEILING_"}
		return strings.HasPrefix(variable, "GIT_") &&
			!slices.ContainsFunc(kept, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	return slices.Concat(env, Identity(), []string{
		"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never",
	})
}

// stream runs git and sends its output to stdout.
func (g git) stream(ctx context.Context, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", slices.Concat(gitSettings, args)...)
	cmd.Dir, cmd.Env = g.dir, append(gitEnvironment(), g.env...)
	stderr := &headBuffer{limit: 4 << 10}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(g.stdin), stdout, stderr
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
	case len(stderr.data) > 0:
		return fmt.Errorf("git %s: %s", args[0], record.Line(string(stderr.data), 600))
	default:
		return fmt.Errorf("git %s: %w", args[0], err)
	}
}

func (g git) run(ctx context.Context, args ...string) error { return g.stream(ctx, nil, args...) }

// text returns git's output without its last line break.
func (g git) text(ctx context.Context, args ...string) (string, error) {
	var out bytes.Buffer
	err := g.stream(ctx, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

// list returns the entries that git prints for -z.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.text(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// commit returns the full hash of a commit, or "" if there is no such commit.
func (g git) commit(ctx context.Context, name string) string {
	hash, _ := g.text(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	return hash
}

func (g git) isAncestor(ctx context.Context, older, newer string) bool {
	return g.run(ctx, "merge-base", "--is-ancestor", older, newer) == nil
}

// path returns where the repository keeps a file such as "index".
func (g git) path(ctx context.Context, name string) (string, error) {
	return g.text(ctx, "rev-parse", "--path-format=absolute", "--git-path", name)
}

// initLike makes an empty repository at dir with g's kind of hashes.
func (g git) initLike(ctx context.Context, dir string, options ...string) error {
	format, err := g.text(ctx, "rev-parse", "--show-object-format")
	if err != nil {
		return err
	}
	args := slices.Concat([]string{"init", "--quiet", "--template=", "--object-format=" + format}, options, []string{dir})
	return git{dir: "/"}.plain().run(ctx, args...)
}

// fetch brings in objects and the named refs, and touches nothing else.
func (g git) fetch(ctx context.Context, args ...string) error {
	return g.run(ctx, append([]string{"fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune"}, args...)...)
}

// changeRef runs a short command that locks a ref, and never interrupts it: git
// leaves its lock behind if a signal comes just as it takes it.
func (g git) changeRef(ctx context.Context, args ...string) error {
	return g.run(context.WithoutCancel(ctx), args...)
}

// receive sets a ref to the work in a quarantine. Only the transfer of objects,
// which comes first and locks nothing, can be interrupted.
func (g git) receive(ctx context.Context, quarantine git, ref string) error {
	if err := g.fetch(ctx, "--no-tags", quarantine.dir, workRef); err != nil {
		return err
	}
	return g.fetch(context.WithoutCancel(ctx), "--no-tags", quarantine.dir, "+"+workRef+":"+ref)
}

// locate returns the top of the repository that holds dir, and dir's path in
// it. The top is empty for a plain folder.
func locate(ctx context.Context, dir string) (top, prefix string, err error) {
	if _, err := os.Stat(dir); err != nil {
		return "", "", fmt.Errorf("the workspace's folder cannot be read: %w", errors.Unwrap(err))
	}
	if !underGit(dir) {
		return "", "", nil
	}
	// Any failure but this one must not make a Worker edit a repository in place.
	g := git{dir: dir}
	if top, err = g.text(ctx, "rev-parse", "--show-toplevel"); err != nil {
		if strings.Contains(err.Error(), "not a git repository (or any") {
			return "", "", nil
		}
		return "", "", err
	}
	if prefix, err = g.text(ctx, "rev-parse", "--show-prefix"); err != nil {
		return "", "", err
	}
	if prefix != "" && (git{dir: top}).run(ctx, "check-ignore", "--quiet", "./"+prefix) == nil {
		return "", "", nil // the repository around it has nothing to do with it
	}
	return top, strings.TrimSuffix(prefix, "/"), nil
}

func underGit(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return true
	}
	return dir != filepath.Dir(dir) && underGit(filepath.Dir(dir))
}

// A headBuffer keeps the start of a stream and counts the rest.
type headBuffer struct {
	limit int
	data  []byte
	total int64
}

func (b *headBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), b.limit-len(b.data))]...)
	b.total += int64(len(p))
	return len(p), nil
}
