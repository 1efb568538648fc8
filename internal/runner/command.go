package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strings"

	"earshot/internal/link"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/git"
	"earshot/internal/runner/sandbox"
	"earshot/internal/runner/supervise"
	"earshot/internal/runner/workspace"
)

// unattended keeps tools from waiting for a person. NO_COLOR is not among them, as it fails
// the tests of projects that honour it.
var unattended = []string{
	"TERM=dumb", "PYTHONUNBUFFERED=1", "PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
}

// command builds the jobs of Workers and owners, and the runner's own scripts. The
// spec's Command is shell text by now, and its Args are that text's arguments.
func (r *Runner) command(ctx context.Context, place workspace.Place, spec link.JobSpec, req confine.Request) (supervise.Spec, error) {
	// Models and people write for bash.
	shell, err := exec.LookPath("bash")
	if err != nil {
		if shell, err = exec.LookPath("sh"); err != nil {
			return supervise.Spec{}, errors.New("the runner finds neither bash nor sh on its PATH")
		}
	}
	req.Argv = append([]string{shell, "-c", "--", spec.Command, "job"}, spec.Args...)
	job := supervise.Spec{Timeout: spec.Timeout, Holder: req.Holder, Life: spec.Life}
	var masking workspace.Masking
	if place.InPlace {
		keys := r.workspaces.Keys(place.Tree)
		if masking, err = keys.Masking(ctx); err != nil {
			return job, err
		}
		req.Masks = masking.Masks
		job.Files, job.Folders = keys.Watched()
	}
	command, err := r.confine(ctx, place, req)
	if err != nil {
		return job, err
	}
	job.Argv, job.Env, job.Dir, job.Plan = command.Argv, command.Env, command.Dir, command.Plan
	job.Notice = r.workspaces.Sanitize(noticeOf(r.confiner, command, masking))
	return job, nil
}

// noticeOf leaves the word to the sandbox, if that has one or hides nothing.
func noticeOf(confiner *confine.Confiner, command sandbox.Command, masking workspace.Masking) string {
	if confiner.Report().Kind == sandbox.Off {
		return command.Notice
	}
	return cmp.Or(command.Notice, masking.Notice)
}

// confine builds every process that the runner starts for someone else.
func (r *Runner) confine(ctx context.Context, place workspace.Place, req confine.Request) (sandbox.Command, error) {
	req.Tree, req.Dir, req.InPlace, req.Private = place.Tree, cmp.Or(req.Dir, place.Dir), place.InPlace, place.Private
	// Git must not go looking for a repository above a clone that lost its own.
	req.Env = slices.Concat(unattended, cmp.Or(place.Author, git.Earshot).Env(), []string{"GIT_CEILING_DIRECTORIES=" + place.Private}, req.Env)
	own, _ := r.workspaces.Source(place.Workspace) // one that is no longer configured opens nothing
	req.Readable, req.Services = slices.Concat(req.Readable, own.ReadPaths, place.History), own.Services
	if place.Tree != place.Private { // an MCP server has no code
		// A workspace may be a subfolder of the repository that was cloned.
		req.Source = strings.TrimSuffix(own.Path, strings.TrimPrefix(place.Dir, place.Tree))
	}
	if !place.InPlace {
		// It fetches pages. Every job gets it, since a Worker's jobs share their mounts.
		req.Readable = append(req.Readable, ownProgram())
	}
	// The user's own folders hold files with secrets, and may lie under one such as /usr.
	for _, source := range r.workspaces.Sources() {
		if !strings.HasPrefix(source.Path+"/", place.Tree+"/") && !slices.Contains(req.Readable, source.Path) {
			req.Hidden = append(req.Hidden, source.Path)
		}
	}
	return r.confiner.Command(ctx, req)
}

// ownProgram is the path of this binary.
func ownProgram() string {
	path, _ := os.Executable() // No sandbox opens without it.
	return path
}
