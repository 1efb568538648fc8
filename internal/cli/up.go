package cli

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/datadir"
	"earshot/internal/hub/api"
	"earshot/internal/record"
	"earshot/internal/version"
)

func upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the hub and a runner in one process, and open the chat",
		Long: "Run the hub and a runner in one process. On a terminal this opens the chat, and the log\n" +
			"goes to earshot.log in the data folder; otherwise the log goes to standard error.\n" +
			"Jobs that are running when it ends go on, and the next start takes their results.",
		Example: "  earshot up --workspace ~/my-repo\n  earshot up --model ollama/qwen3\n  earshot up --no-chat",
		Args:    takesNone("up takes no argument; name the folder with --workspace"),
	}
	var options app.Options
	addDatabaseFlag(cmd)
	cmd.Flags().StringVar(&options.Listen, "listen", api.DefaultListen, "the API's `address`")
	cmd.Flags().StringVar(&options.Workspace, "workspace", "", "the `folder` to work on (default the current one)")
	cmd.Flags().StringVar(&options.Model, "model", "", "the Workers' model, as `PROVIDER/NAME`")
	noChat := cmd.Flags().Bool("no-chat", false, "show the log instead of the chat, on a terminal too")
	_ = cmd.MarkFlagDirname("workspace")
	return withOptions(cmd, &options, func([]string) error {
		options.Database = database(cmd)
		return up(cmd, options, !*noChat && chat.Interactive(cmd.InOrStdin(), cmd.OutOrStdout()))
	})
}

func up(cmd *cobra.Command, options app.Options, chatting bool) error {
	if chatting {
		log := &logFile{path: options.Data.Path(datadir.Log), limit: maxLogSize}
		// Only a run on a terminal leaves a log, so without one this is the first.
		if _, err := os.Stat(log.path); errors.Is(err, fs.ErrNotExist) {
			if err := askForKey(cmd, options); err != nil {
				return err
			}
		}
		defer log.Close()
		logTo(log, options.Secrets)
	}
	hub, err := app.Up(cmd.Context(), options)
	if err != nil {
		return err
	}
	slog.Info("started", "version", version.String(), "url", hub.URL)
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	go func() {
		<-hub.Done()
		cancel()
	}()
	api := &client.Client{URL: hub.URL, Token: hub.Token}
	switch err = greet(cmd, hub, api, chatting); {
	case err != nil:
	case chatting:
		err = chat.Run(ctx, chat.Options{Hub: api, In: cmd.InOrStdin(), Out: cmd.OutOrStdout()})
	default:
		<-ctx.Done()
	}
	if ctx.Err() != nil {
		err = nil
	}
	last, done := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer done()
	// A hub that has failed has no status, and its error says more.
	status, _ := api.Status(last)
	err = errors.Join(err, hub.Stop())
	sayWhatGoesOn(cmd, status)
	return err
}

func sayWhatGoesOn(cmd *cobra.Command, status api.Status) {
	say(cmd, "\nEarshot has stopped.")
	if len(status.Workers) > 0 {
		say(cmd, "%s will carry on at the next `earshot up`.", chat.Count(len(status.Workers), "Worker"))
	}
	running := slices.DeleteFunc(status.Jobs, func(job record.Job) bool { return job.Status != record.JobRunning })
	if len(running) == 0 {
		return
	}
	say(cmd, "Still running, each until it ends or times out:")
	command := "earshot stop"
	if cmd.Flags().Changed("data") {
		dir, _ := filepath.Abs(string(dataDir(cmd)))
		command += " --data " + record.ShellQuoted(dir)
	}
	for _, job := range running {
		say(cmd, "  %s  %s", job.ID, record.Line(job.Command, 80))
		command += " " + job.ID
	}
	say(cmd, "To stop that now:\n  %s", command)
}
