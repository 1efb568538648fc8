package toolchain

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const askTimeout = 20 * time.Second

// find returns the first of the programs that is installed, or "". One that is
// given by an absolute path may have wildcards, and the last match counts.
func (s *Set) find(programs ...string) string {
	for _, program := range programs {
		var places []string
		if filepath.IsAbs(program) {
			matches, _ := filepath.Glob(program) // a malformed one matches nothing
			places = matches[max(len(matches)-1, 0):]
		} else if !strings.Contains(program, "/") {
			for _, dir := range s.path() {
				places = append(places, filepath.Join(dir, program))
			}
		}
		for _, place := range places {
			if path, err := exec.LookPath(place); err == nil && s.trusts(path) {
				return path
			}
		}
	}
	return ""
}

// run returns what a program prints, and nothing if it is "". It runs at the root,
// where no file that a job wrote can sway it.
func run(ctx context.Context, environ []string, program string, args ...string) ([]byte, error) {
	if program == "" {
		return nil, nil
	}
	return command(ctx, "/", environ, program, args...).Output()
}

// command returns one whose children end with it.
func command(ctx context.Context, dir string, environ []string, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = dir, environ, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}

// ask runs a program with the user's own environment, as far as that is trusted.
func (s *Set) ask(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	// A wide screen keeps pip from wrapping a URL.
	return run(ctx, append(s.trustedOnly(s.environ), "COLUMNS=2000", noGoTelemetry), program, args...)
}

func (s *Set) askJSON(ctx context.Context, program string, args ...string) (map[string]string, error) {
	out, err := s.ask(ctx, s.find(program), args...)
	if out == nil || err != nil {
		return nil, err
	}
	var values map[string]any
	err = json.Unmarshal(out, &values)
	texts := map[string]string{}
	for name, value := range values {
		switch value.(type) {
		case string, bool:
			texts[name] = fmt.Sprint(value)
		}
	}
	return texts, err
}
