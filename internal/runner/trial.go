package runner

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/creack/pty"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/sandbox"
	"earshot/internal/runner/workspace"
	"earshot/internal/secret"
)

const (
	// TrialHost is a [Trial]'s only package host. No resolver knows the name, so only the broker leads there.
	TrialHost = "packages.earshot.invalid"
	// TrialAnswer is what that host serves at every path. It reads as a list of git's refs, and of a Go module's versions.
	TrialAnswer = "0123456789012345678901234567890123456789\trefs/tags/served\nv1.2.3\n"
	// TerminalCommand runs `stty size` on a new terminal of 24 rows and 80 columns, as a [Trial]'s command.
	TerminalCommand = `"$1" ` + terminalStage

	terminalStage = "trial:terminal"
	trialWorker   = "wkr_trialofdoctor"
	trialTimeout  = 30 * time.Second
)

// A Trial is a Worker with a runner, a broker and a workspace of its own, to find
// out whether jobs work on this machine. It holds no credential and reaches no other machine.
type Trial struct {
	runner  *Runner
	scratch string
	server  *http.Server
}

// CheckWorkspaces returns the folders that the configuration names, or what would keep a runner from starting on them.
func CheckWorkspaces(c *config.Config) ([]string, error) {
	if namesNoFolder(c) {
		return nil, nil
	}
	sources, err := findSources(c, "")
	return pathsOf(sources), err
}

// OpenTrial takes the sandbox and the read paths from c. It works in a new folder in parent, and disturbs no other runner.
func OpenTrial(ctx context.Context, c *config.Config, parent string) (_ *Trial, err error) {
	t := new(Trial)
	if t.scratch, err = os.MkdirTemp(parent, "doctor-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, t.Close())
		}
	}()
	own, err := config.Parse(c.Path, nil)
	if err != nil {
		return nil, err
	}
	own.Sandbox, own.Runner.PackageCacheMB = c.Sandbox, 0
	if sources, err := findSources(c, ""); err == nil {
		own.Workspace.ReadPaths = sources[0].ReadPaths
	}
	options := Options{Config: own, DataDir: filepath.Join(t.scratch, "data"), Workspace: filepath.Join(t.scratch, "project")}
	options.Secrets = new(redact.Set)
	options.Resolver = secret.NewResolver(options.DataDir, options.Secrets)
	if options.only, err = t.serve(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(options.Workspace, 0o700); err != nil {
		return nil, err
	}
	if t.runner, err = Open(options); err != nil {
		return nil, err
	}
	_, err = t.runner.workspaces.Prepare(ctx, link.PrepareRequest{Fence: link.Fence{Worker: trialWorker, Epoch: 1}})
	return t, err
}

// serve starts the package host on loopback, with a certificate that only the broker trusts.
func (t *Trial) serve() (*confine.OnlyHost, error) {
	root, err := ca.Generate()
	if err != nil {
		return nil, err
	}
	authority, err := ca.Load(root)
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return authority.Leaf(TrialHost) },
	})
	if err != nil {
		return nil, err
	}
	t.server = &http.Server{
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, TrialAnswer) }),
		ErrorLog: log.New(io.Discard, "", 0), ReadHeaderTimeout: trialTimeout,
	}
	go t.server.Serve(listener) //nolint:errcheck // it ends with Close
	return &confine.OnlyHost{
		Host: net.JoinHostPort(TrialHost, "443"), Address: listener.Addr().String(), Roots: string(authority.PEM()),
	}, nil
}

// Kind returns the sandbox in force.
func (t *Trial) Kind() sandbox.Kind { return t.runner.confiner.Report().Kind }

// Run runs a command as the Worker's job, and returns its output. If that fails, the error says how it ended.
func (t *Trial) Run(ctx context.Context, command string) (string, error) {
	r := t.runner
	spec := link.JobSpec{
		ID: record.JobPrefix.New(), Worker: trialWorker, Command: command, Args: []string{ownProgram()}, Timeout: trialTimeout,
	}
	place, err := r.workspaces.Place(ctx, trialWorker, "")
	if err != nil {
		return "", err
	}
	var request confine.Request
	request.Holder = trialWorker
	r.lodge(spec, &request)
	if err := r.launch(ctx, place, spec, request, ""); err != nil {
		return "", err
	}
	state, err := r.jobs.Wait(ctx, spec.ID)
	if err != nil {
		err = errors.Join(err, r.jobs.Stop(spec.ID))
		_, _ = r.jobs.Wait(context.WithoutCancel(ctx), spec.ID) // its folder is deleted next
		return "", err
	}
	output, err := r.jobs.Read(spec.ID, 0)
	if state.Status != record.JobDone {
		err = errors.New(state.Summary)
	}
	return strings.TrimSpace(string(output)), err
}

// Close ends the trial's processes and deletes its files.
func (t *Trial) Close() (err error) {
	if t.server != nil {
		t.server.Close()
	}
	if r := t.runner; r != nil {
		err = r.jobs.EndMachines(trialWorker)
		r.jobs.AwaitEnding(trialWorker)
		if err = errors.Join(err, r.Close()); r.workspaces.Annex != "" {
			err = errors.Join(err, workspace.RemoveFolder(r.workspaces.Annex))
			os.Remove(filepath.Dir(r.workspaces.Annex)) // unless it holds another
		}
	}
	return errors.Join(err, workspace.RemoveFolder(t.scratch))
}

// reexecTerminal is the program behind [TerminalCommand], as no system is sure to have one for it.
func reexecTerminal() {
	if len(os.Args) != 2 || os.Args[1] != terminalStage {
		return
	}
	cmd := exec.Command("stty", "size")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
	if err == nil {
		_, _ = io.Copy(os.Stdout, terminal) // on Linux the end is an error
		err = cmd.Wait()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
