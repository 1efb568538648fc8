package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/jobs"
	"earshot/internal/record"
)

func jobsCommand() *cobra.Command {
	cmd := jobsListCommand()
	cmd.Use, cmd.Short = "jobs", "List, start, follow and stop background jobs"
	cmd.Example = "  earshot jobs start --follow 'go test ./...'\n  earshot jobs result job_4k2mq7xw3abc"
	cmd.AddCommand(jobsListCommand(), jobsStartCommand(), jobsStatusCommand(), jobsFollowCommand(),
		jobsOutputCommand(), jobsResultCommand(), jobsStopCommand())
	return cmd
}

func jobPath(id string) string { return "/jobs/" + url.PathEscape(id) }

func jobsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the unfinished jobs and the 20 newest", Args: cobra.NoArgs}
	all := cmd.Flags().Bool("all", false, "list every job")
	return showing(cmd, func([]string) ([]record.Job, error) {
		if *all {
			return callAll[record.Job](cmd, "/jobs")
		}
		page, err := call[record.Page[record.Job]](cmd, "GET /jobs?recent=20&limit=500", nil)
		if page.HasMore {
			cmd.PrintErrln("These are the oldest 500; --all lists the rest.")
		}
		return page.Items, err
	}, func(list []record.Job) { printJobs(cmd, list) })
}

func printJobs(cmd *cobra.Command, list []record.Job) {
	if len(list) == 0 {
		say(cmd, "There are no jobs. Start one with `earshot jobs start COMMAND`.")
		return
	}
	rows := [][]string{{"JOB", "STATUS", "WORKER", "COMMAND", "LATEST"}}
	for _, job := range list {
		status := cmp.Or(string(job.Reason), string(job.Status))
		if job.Reason == record.ReasonExit {
			status = string(job.Status)
		}
		rows = append(rows, []string{job.ID, status, cmp.Or(job.WorkerID, "-"), record.Line(job.Command, 40), job.Progress})
	}
	table(cmd, rows)
}

func jobsStartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "start [flags] COMMAND...", Short: "Start a job in the workspace, and print its ID", Args: takes(1, -1),
		Long: "Start a job in the workspace, and print its ID.\n\n" +
			"One argument is shell text. Several are a program and its arguments, each passed as it is.",
	}
	var order jobs.Order
	flags, show := cmd.Flags(), jsonFlag(cmd)
	flags.SetInterspersed(false)
	key := flags.String("key", "", "the idempotency `key`: starting again with it gives the same job (default: a fresh one)")
	follow := flags.BoolP("follow", "f", false, "print the output until the job ends, and exit as it did")
	flags.StringVar(&order.Timeout, "timeout", "", "stop the job after this `time` (default 30m)")
	flags.StringSliceVar(&order.DependsOn, "depends-on", nil, "`jobs` that must succeed first")
	flags.StringVar(&order.CallbackURL, "callback-url", "", "the `URL` that gets a signed POST at the job's end")
	flags.StringVar(&order.Workspace, "workspace", "", "the workspace's `name`, where there are several")
	cmd.MarkFlagsMutuallyExclusive("follow", "json")
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		order.Command = shellText(args)
		started, err := client.Do[api.JobReceipt](cmd.Context(), hub, client.Request{
			Method: http.MethodPost, Path: "/jobs", Body: order, Header: http.Header{"Idempotency-Key": {cmp.Or(*key, rand.Text())}},
		})
		switch {
		case err != nil:
			return err
		case *follow:
			cmd.PrintErrln(started.ID)
			return followJob(cmd, started.ID)
		}
		return show(started, func() { say(cmd, "%s", started.ID) })
	})
	return cmd
}

func shellText(args []string) string {
	if len(args) == 1 {
		return args[0]
	}
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.Trim(arg, bare) != "" {
			words[i] = record.ShellQuoted(arg)
		}
	}
	return strings.Join(words, " ")
}

func jobsStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status ID", Short: "Show where a job stands", Args: takesID(record.JobPrefix)}
	return showRoute(cmd, "GET /jobs/{id}", func(job record.Job) { say(cmd, "%s", jobs.Line(job)) })
}

func jobsFollowCommand() *cobra.Command {
	return &cobra.Command{
		Use: "follow ID", Short: "Print a job's output until it ends, and exit as it did", Args: takesID(record.JobPrefix),
		RunE: func(cmd *cobra.Command, args []string) error { return followJob(cmd, args[0]) },
	}
}

func jobsOutputCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "output ID", Short: "Print what a job has printed so far", Args: takesID(record.JobPrefix)}
	raw := cmd.Flags().Bool("raw", false, "print the stored bytes, control codes and all")
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		if !*raw {
			return (&jobReader{cmd: cmd, id: args[0]}).print(cmd.OutOrStdout())
		}
		log, err := hub.Open(cmd.Context(), client.Request{Method: http.MethodGet, Path: jobPath(args[0]) + "/log"})
		if err != nil {
			return err
		}
		defer log.Close()
		_, err = io.Copy(cmd.OutOrStdout(), log)
		return err
	})
	return cmd
}

func jobsResultCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "result ID", Short: "Show an ended job's summary and telling lines, and exit as it did"}
	cmd.Args = takesID(record.JobPrefix)
	wait, show := cmd.Flags().Bool("wait", false, "wait for the job to end"), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *wait {
			if _, err := (&jobReader{cmd: cmd, id: args[0]}).await(nil); err != nil {
				return err
			}
		}
		result, err := call[api.JobResult](cmd, "GET /jobs/{id}/result", nil)
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.JobStatus != "" {
			return fmt.Errorf("%s is %s and has no result yet; add --wait, or see `earshot jobs output %[1]s`", args[0], problem.JobStatus)
		} else if err != nil {
			return err
		}
		err = show(result, func() { say(cmd, "%s", strings.TrimSpace(jobs.Line(result.Job)+"\n\n"+result.Excerpt)) })
		return cmp.Or(err, exitAs(result.Job))
	}
	return cmd
}

func jobsStopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop ID", Short: "Ask for a job to be stopped", Args: takesID(record.JobPrefix)}
	return showRoute(cmd, "DELETE /jobs/{id}", func(receipt api.StopReceipt) {
		say(cmd, "Asked %s to stop. `earshot jobs result --wait %[1]s` shows how it ends.", receipt.ID)
	})
}
