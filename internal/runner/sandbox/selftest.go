package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	selfTestTimeout = 30 * time.Second
	probePassed     = "confined"
)

// prove finds the mechanism on this machine, and tests it.
func (s *Sandbox) prove(ctx context.Context, stateDir string) error {
	if err := s.locate(); err != nil {
		return err
	}
	return s.selfTest(ctx, stateDir)
}

// selfTest runs [probe] in the sandbox, against a file and listeners of its own.
func (s *Sandbox) selfTest(ctx context.Context, stateDir string) error {
	ctx, cancel := context.WithTimeout(ctx, selfTestTimeout)
	defer cancel()
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(stateDir, "self-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	work, canary := filepath.Join(dir, "work"), filepath.Join(dir, "canary")
	if err := errors.Join(os.Mkdir(work, 0o700), os.WriteFile(canary, []byte("canary"), 0o600)); err != nil {
		return err
	}
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		defer listeners[i].Close()
	}
	open, closed := listeners[0], listeners[1].Addr().(*net.TCPAddr)
	go func() {
		if conn, err := open.Accept(); err == nil {
			_, _ = conn.Write([]byte{1}) // the probe reports a missing greeting
			conn.Close()
		}
	}()

	command, err := s.Wrap(Policy{
		Dir: work, Readable: []string{s.self}, Hidden: []string{dir},
		BrokerAddr: open.Addr().String(), ClosedPorts: []int{closed.Port},
	}, []string{s.self, stageProbe, canary, open.Addr().String(), closed.String()}, nil)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, command.Argv[0], command.Argv[1:]...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = command.Env, command.Dir, time.Second
	out, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState == nil {
		return fmt.Errorf("the self-test did not start: %w", err)
	} else if err != nil || !bytes.Contains(out, []byte(probePassed)) {
		return fmt.Errorf("the self-test failed (%v): %s", cmd.ProcessState, bytes.TrimSpace(out))
	}
	return nil
}

// probe checks from inside that what is allowed works and the rest does not.
func probe() (int, error) {
	if len(os.Args) != 5 {
		return exitSetup, errors.New("the probe is for Earshot's own use")
	}
	canary, open, closed := os.Args[2], os.Args[3], os.Args[4]
	if err := os.WriteFile("probe", nil, 0o600); err != nil {
		return 1, fmt.Errorf("the workspace is not writable: %w", err)
	}
	for _, mode := range []int{os.O_RDONLY, os.O_WRONLY} {
		if _, err := os.OpenFile(canary, mode, 0); err == nil {
			return 1, errors.New("a hidden file could be opened")
		}
	}
	if _, err := net.Dial("tcp", closed); err == nil {
		return 1, errors.New("a closed port could be reached")
	}
	conn, err := net.Dial("tcp", open)
	if err != nil {
		return 1, fmt.Errorf("the broker's address is out of reach: %w", err)
	}
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return 1, fmt.Errorf("the broker's address is out of reach: %w", err)
	}
	fmt.Println(probePassed)
	return 0, nil
}
