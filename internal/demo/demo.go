// Package demo is a tour of Earshot that needs no key and no network.
//
// [MakeRepo] makes its repository, [Model] stands in for the providers, and
// [Play] takes the user's part in the real chat. Play moves on only when the hub
// reports that the last thing has happened, and fails if it does not.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// stepTimeout is how long any one step may take on the slowest machine.
const stepTimeout = 90 * time.Second

// Options says where the tour is played.
type Options struct {
	Hub  *client.Client
	Repo string
	In   io.Reader
	Out  io.Writer
	// Pause is the time for a person to read; zero plays at full speed.
	Pause time.Duration
}

// Play returns nil only if the whole tour happened.
func Play(ctx context.Context, options Options) error {
	s := &tour{Options: options, events: make(chan client.Event, 4096), jobs: map[string]record.Job{}}
	return chat.Run(ctx, chat.Options{Hub: options.Hub, In: options.In, Out: options.Out, Guide: s.tell, Seen: func(event client.Event) {
		select {
		case s.events <- event:
		default:
		}
	}})
}

type tour struct {
	Options
	chat   *chat.Chat
	events chan client.Event

	// What the hub has reported so far.
	jobs     map[string]record.Job
	triggers []record.Trigger

	slow   record.Job
	report record.Trigger
}

func (s *tour) tell(ctx context.Context, c *chat.Chat) error {
	s.chat = c
	for _, step := range []func(context.Context) error{s.askForAFix, s.askSomethingElse, s.changeCourse, s.review} {
		if err := step(ctx); ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("the demo went wrong: %w", err)
		}
	}
	return nil
}

func (s *tour) askForAFix(ctx context.Context) error {
	s.enter(ctx, "The repository has a failing test, and a test suite that takes five minutes.", "fix the failing tests")
	return s.await(ctx, "the tests to start", func() (found bool) {
		s.slow, found = s.job(func(job record.Job) bool { return job.Command == allTests && job.Status == record.JobRunning })
		return found
	})
}

func (s *tour) askSomethingElse(ctx context.Context) error {
	s.enter(ctx, "The tests run as a background job. Earshot keeps listening, so ask it something else.",
		"meanwhile, what does HTTP 409 mean?")
	if err := s.await(ctx, "the answer", func() bool { return s.said(record.KindReply, "Conflict").ID != "" }); err != nil {
		return err
	}
	job, err := client.Get[record.Job](ctx, s.Hub, "/jobs/"+s.slow.ID)
	if err != nil || job.Status == record.JobRunning {
		return err
	}
	return fmt.Errorf("the tests should still be running, but they are %s: %s", job.Status, job.Summary)
}

func (s *tour) changeCourse(ctx context.Context) error {
	s.enter(ctx, "That was answered with the tests still running. A Worker can be steered in mid-task, too.", "skip the e2e tests")
	return s.await(ctx, "the slow job to stop, the fix and its report", func() bool {
		_, failed := s.job(func(job record.Job) bool { return job.Command == unitTests && job.Reason == record.ReasonExit })
		_, passed := s.job(func(job record.Job) bool { return job.Command == unitTests && job.Status == record.JobDone })
		s.report = s.said(record.KindReport, "pass now")
		return s.jobs[s.slow.ID].Reason == record.ReasonCancelled && failed && passed && s.report.ID != ""
	})
}

func (s *tour) review(ctx context.Context) error {
	patch, err := s.Hub.Diff(ctx, s.report.Author)
	if err != nil {
		return err
	}
	if !strings.Contains(patch.Diff, mended) {
		return errors.New("the diff does not have the fix")
	}
	s.enter(ctx, "The Worker stopped the slow job, ran the rest and fixed the bug in its own clone. The fix is on a branch.", "/diff")
	if err := checkBranch(ctx, s.Repo, patch.Branch); err != nil {
		return err
	}
	s.chat.Narrate("Checked with git: the unit tests pass on " + patch.Branch + ", and the checkout is untouched until /apply.")
	return nil
}

// enter explains a step and then types it. A pause that ctx cuts short needs no
// handling here, as the next wait ends too.
func (s *tour) enter(ctx context.Context, why, line string) {
	sleep.For(ctx, s.Pause)
	s.chat.Narrate(why)
	sleep.For(ctx, s.Pause)
	for i := range line {
		s.chat.Draft(line[:i+1])
		sleep.For(ctx, s.Pause/50)
	}
	sleep.For(ctx, s.Pause/4)
	s.chat.Draft("")
	s.chat.Enter(ctx, line)
}

// await takes in events until a condition holds.
func (s *tour) await(ctx context.Context, what string, holds func() bool) error {
	timeout := time.After(stepTimeout)
	for !holds() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-timeout:
			return fmt.Errorf("waited in vain for %s", what)
		case event := <-s.events:
			if job := event.Job; job != nil {
				if s.jobs[job.ID] = *job; job.Command == allTests && job.Status.Ended() && job.Reason != record.ReasonCancelled {
					return fmt.Errorf("the slow tests ended by themselves: %s", job.Summary)
				}
			} else if event.Trigger != nil {
				s.triggers = append(s.triggers, *event.Trigger)
			} else if w := event.Worker; w != nil && !w.State.Live() && w.State != record.WorkerDone {
				return fmt.Errorf("the Worker ended as %s", w.State)
			}
		}
	}
	return nil
}

func (s *tour) job(matches func(record.Job) bool) (record.Job, bool) {
	for _, job := range s.jobs {
		if matches(job) {
			return job, true
		}
	}
	return record.Job{}, false
}

func (s *tour) said(kind record.Kind, phrase string) record.Trigger {
	for _, t := range s.triggers {
		if t.Kind == kind && strings.Contains(t.Text, phrase) {
			return t
		}
	}
	return record.Trigger{}
}

// StopWork ends every Worker and job, since a job would outlive the demo.
func StopWork(ctx context.Context, hub *client.Client) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepTimeout)
	defer cancel()
	for {
		status, err := hub.Status(ctx)
		if err != nil || len(status.Workers)+len(status.Jobs)+status.Waiting == 0 {
			return err
		}
		// A stop is refused only if it is under way or needless.
		for _, w := range status.Workers {
			_, _ = hub.Stop(ctx, w.ID)
		}
		for _, job := range status.Jobs {
			_, _ = hub.Stop(ctx, job.ID)
		}
		sleep.For(ctx, 50*time.Millisecond)
	}
}
