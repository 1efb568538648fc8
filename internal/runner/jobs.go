package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/link"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/fetch"
	"earshot/internal/runner/workspace"
)

// maxCommand keeps a command and its arguments within what Linux and macOS
// pass to a program.
const maxCommand = 100 << 10

// StartJob implements [link.Jobs].
func (r *Runner) StartJob(ctx context.Context, spec link.JobSpec) error {
	if r.started(spec.ID) {
		return nil
	}
	return r.refusal(r.startJob(ctx, spec, false))
}

// started reports whether a job was started or stopped, and is not yet released.
func (r *Runner) started(id string) bool {
	_, spooled := r.jobs.Job(id)
	return spooled || r.calls.Find(id) != nil
}

func (r *Runner) startJob(ctx context.Context, spec link.JobSpec, approved bool) error {
	if spec.MCP != nil {
		return r.startCall(spec, approved)
	}
	asked := spec
	if spec.Page != "" {
		spec.Name, spec.Command, spec.Args = "", fetch.Command, []string{ownProgram(), spec.Page}
	} else if spec.Name == "" {
		spec.Args = nil
	} else if err := r.expandNamed(&spec); err != nil {
		return err
	}
	switch all := spec.Command + strings.Join(spec.Args, " "); {
	case strings.TrimSpace(spec.Command) == "":
		return errors.New("the command is empty")
	case strings.Contains(all, "\x00"):
		return errors.New("the command has a NUL character, which no program can be given")
	case len(all) > maxCommand:
		return fmt.Errorf("the command is over %d KiB; write it to a file and run that", maxCommand>>10)
	case spec.Timeout < 0:
		return errors.New("the timeout is negative")
	}
	if spec.Worker != "" {
		if err := workspace.CheckCommand(strings.Join(append([]string{asked.Command}, spec.Args...), " ")); err != nil {
			return err
		}
	}
	r.learnSecrets(ctx)
	request, err := r.terms(ctx, spec)
	if err != nil {
		return err
	}
	if job := r.options.Config.Jobs[spec.Name]; spec.Name != "" {
		// A background process may have read what the hub has yet to hear of.
		if len(job.Credentials) > 0 && spec.Worker != "" && !spec.Outside {
			if spec.Outside, err = r.HasReadOutside(ctx, spec.Worker); err != nil {
				return err
			}
		}
		if !approved && needsApproval(job, spec) {
			code, err := r.reviewOf(ctx, asked)
			if err != nil {
				return err
			}
			return r.hold(asked, describeRun(asked), code)
		}
		if request.Env, err = exposedValues(ctx, r.options, job.Credentials); err != nil {
			return err
		}
	}
	if spec.Worker == "" && !spec.InPlace {
		return r.workspaces.InTokenClone(ctx, spec, r.running, func(clone workspace.TokenClone) error {
			spec.Command = clone.Command
			return r.launch(ctx, clone.Place, spec, request, clone.Notice)
		})
	}
	place, err := r.workspaces.Place(ctx, spec.Worker, spec.Workspace)
	if err != nil {
		return err
	}
	r.lodge(spec, &request)
	return r.launch(ctx, place, spec, request, "")
}

// launch starts a job, whose output opens with any notice.
func (r *Runner) launch(ctx context.Context, place workspace.Place, spec link.JobSpec, request confine.Request, notice string) error {
	command, err := r.command(ctx, place, spec, request)
	if err != nil {
		return err
	}
	command.Notice = strings.TrimSpace(command.Notice + " " + notice)
	return r.jobs.Start(spec.ID, command)
}

func (r *Runner) running(id string) bool {
	job, known := r.jobs.Job(id)
	return known && !job.Status.Ended()
}

// ownArguments finds $@, $*, $1 and their kin, after passing over text in which
// the shell would not expand them, such as awk '{print $1}'.
var ownArguments = lazy.Regexp(`(?s)^(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\\'"])*(?:"(?:\\.|[^"\\])*)?` + `\$\{?[@*1-9]`)

// expandNamed fills in the command of a [jobs.NAME] section.
func (r *Runner) expandNamed(spec *link.JobSpec) error {
	jobs := r.options.Config.Jobs
	job, ok := jobs[spec.Name]
	if !ok {
		names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(jobs)), ", "), "none")
		return fmt.Errorf("this runner has no job named %.80q; it has: %s", spec.Name, names)
	}
	spec.Command, spec.Timeout = job.Command, cmp.Or(spec.Timeout, job.Timeout.Duration)
	if len(spec.Args) == 0 || ownArguments().MatchString(job.Command) {
		return nil
	}
	// After an operator, the first argument would be run as a program.
	spec.Command = strings.TrimSpace(job.Command)
	if strings.TrimRight(spec.Command, ";&|") != spec.Command {
		return fmt.Errorf(`the job %s takes no arguments; its command would need "$@" where they belong`, spec.Name)
	}
	spec.Command += ` "$@"`
	return nil
}

// StopJob implements [link.Jobs].
func (r *Runner) StopJob(_ context.Context, id string) error {
	return r.refusal(r.cancel(id, "cancelled before it started"))
}

// cancel stops a job. The summary is for one that has not started.
func (r *Runner) cancel(id, summary string) error {
	r.claims.Lock()
	defer r.claims.Unlock()
	if r.life.Err() != nil {
		return link.ErrAway
	}
	if call := r.calls.Find(id); call != nil {
		return call.Stop()
	}
	return r.jobs.Cancel(id, summary)
}

// ReadJob implements [link.Jobs].
func (r *Runner) ReadJob(_ context.Context, req link.ReadJobRequest) ([]byte, error) {
	if call := r.calls.Find(req.ID); call != nil {
		output, err := call.Read(req.Offset)
		return output, r.refusal(err)
	}
	output, err := r.jobs.Read(req.ID, req.Offset)
	// A value may have become known since the supervisor stored it.
	return r.options.Secrets.Scrubber().Blank(output), r.refusal(err)
}

// ReleaseJob implements [link.Jobs].
func (r *Runner) ReleaseJob(ctx context.Context, id string) error {
	if call := r.calls.Find(id); call != nil {
		if call.State().Status.Ended() {
			if err := r.held.drop(id); err != nil {
				return r.refusal(err)
			}
		}
		return r.refusal(r.calls.Release(call))
	}
	if job, _ := r.jobs.Job(id); job.Status.Ended() {
		r.noteLeaksOf(id)
		r.workspaces.FreeSetup(id)
		if r.jobs.Holder(id) == id {
			// If the broker is away, the lease runs out by itself.
			_ = r.confiner.Revoke(ctx, id)
		}
		if err := r.held.drop(id); err != nil {
			return r.refusal(err)
		}
	}
	return r.refusal(r.jobs.Release(id))
}
