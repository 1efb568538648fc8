package demo

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed shop
var shop embed.FS

// MakeRepo makes a git repository with one failing test in a new folder.
func MakeRepo(ctx context.Context, dir string) error {
	for _, program := range []string{"git", "sh"} {
		if _, err := exec.LookPath(program); err != nil {
			return fmt.Errorf("the demo needs %s, which is not on the PATH; install it and try again", program)
		}
	}
	files, err := fs.Sub(shop, "shop")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, files); err != nil {
		return err
	}
	_, err = sh(ctx, dir, `git init -q && git symbolic-ref HEAD refs/heads/main && git add . &&
		git -c user.name=Demo -c user.email=demo@example.com commit -qm "Add a shopping cart"`)
	return err
}

// checkBranch proves with git alone that the tests pass on the branch, and that
// the checkout is as it was.
func checkBranch(ctx context.Context, repo, branch string) error {
	if changes, err := sh(ctx, repo, "git status --porcelain"); err != nil || changes != "" {
		return errors.Join(errors.New("the checkout was changed"), err)
	}
	if _, err := sh(ctx, repo, `git clone -q --branch "$1" . ../check && cd ../check && sh test.sh --skip-e2e`, branch); err != nil {
		return fmt.Errorf("the tests do not pass on %s: %w", branch, err)
	}
	return nil
}

// sh runs a script with none of the user's git settings, hooks or variables.
func sh(ctx context.Context, dir, script string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

// Isolate gives this process a home of its own under dir, and drops the user's
// variables. Their keys and git settings then play no part, and the tools that a
// runner asks for their settings leave nothing in the user's home.
func Isolate(dir string) error {
	home := filepath.Join(dir, "home")
	kept := map[string]string{"HOME": home, "npm_config_update_notifier": "false"}
	for name := range strings.FieldsSeq("PATH TERM COLORTERM NO_COLOR LANG LC_ALL TZ TMPDIR TMUX") {
		if value, ok := os.LookupEnv(name); ok {
			kept[name] = value
		}
	}
	os.Clearenv()
	for name, value := range kept {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return os.Mkdir(home, 0o700)
}
