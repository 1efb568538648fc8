package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/record"
	"earshot/internal/runner"
)

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "stop ID...",
		Short: "Stop a Worker and its jobs, one job, or a watch",
		Long: "Stop a Worker and its jobs, one job, or a watch. No model is asked.\n" +
			"A job on this machine can be stopped while Earshot is down, too.",
		Example: "  earshot stop wkr_77a2x5mcq3de\n  earshot stop job_k3v6tq2ma7xe",
		Args:    takes(1, -1),

		ValidArgsFunction: completeFromHub(runningIDs),
		RunE: func(cmd *cobra.Command, ids []string) error {
			var failures []error
			for _, id := range ids {
				failures = append(failures, stopOne(cmd, id))
			}
			return errors.Join(failures...)
		},
	}
}

func stopOne(cmd *cobra.Command, id string) error {
	outcome, err := askToStop(cmd, id)
	if errors.Is(err, client.ErrUnreachable) && record.JobPrefix.Names(id) {
		ended, localErr := runner.StopUnattended(cmd.Context(), string(dataDir(cmd)), id)
		if localErr != nil {
			return errors.Join(err, localErr)
		}
		if outcome, err = "Stopped "+id+".", nil; ended.Reason != record.ReasonCancelled {
			outcome = id + " had ended already (" + string(ended.Status) + ")."
		}
	}
	if err != nil {
		return err
	}
	say(cmd, "%s", outcome)
	return nil
}

func askToStop(cmd *cobra.Command, id string) (outcome string, err error) {
	hub, err := client.Find(dataDir(cmd))
	if err != nil {
		return "", err
	}
	return hub.Stop(cmd.Context(), id)
}

func runningIDs(ctx context.Context, hub *client.Client) (ids []string) {
	status, _ := hub.Status(ctx)
	for _, w := range status.Workers {
		ids = append(ids, cobra.CompletionWithDesc(w.ID, record.Line(w.Task, 60)))
	}
	for _, w := range status.Watches {
		ids = append(ids, cobra.CompletionWithDesc(w.ID, record.Line(w.Awaits(), 60)))
	}
	for _, job := range status.Jobs {
		ids = append(ids, cobra.CompletionWithDesc(job.ID, record.Line(job.Command, 60)))
	}
	return ids
}

func workerIDs(ctx context.Context, hub *client.Client) (ids []string) {
	workers, _ := client.All[record.Worker](ctx, hub, "/workers")
	for _, w := range slices.Backward(workers) {
		if w.HasChanges {
			ids = append(ids, cobra.CompletionWithDesc(w.ID, record.Line(w.Task, 60)))
		}
	}
	return ids
}

// completeFromHub offers what the hub lists, and nothing if it is slow or away.
func completeFromHub(list func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		hub, err := client.Find(dataDir(cmd))
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		return list(ctx, hub), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
