package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/datadir"
	"earshot/internal/hub/api"
)

func reloadCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Apply the changed configuration, with no restart",
		Long: "Have the running Earshot read its configuration file again. A bad file changes nothing.\n" +
			"This reloads the runner of the data folder, and the hub of that folder or of EARSHOT_URL.",
		Example: "  earshot reload\n  EARSHOT_URL=https://hub-2.example.com earshot reload",
		Args:    takesNone("reload takes no argument; Earshot reads the file that it was started with"),
	}
	file := cmd.Flags().String("config", "", "fail unless this is the `file` that Earshot reads")
	show := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		done, err := reload(cmd, *file)
		if len(done) == 0 {
			return err
		}
		return errors.Join(show(done, func() { sayReloaded(cmd, done) }), err)
	}
	return cmd
}

// A reloaded is the answer of a hub, or of a runner that is apart from one.
type reloaded struct {
	Part string `json:"part"`
	api.Reloaded
}

// reload fails with [client.ErrUnreachable] if nothing runs. With a file, it leaves alone what reads another.
func reload(cmd *cobra.Command, file string) (done []reloaded, err error) {
	request := client.Request{Method: http.MethodPost, Path: "/reload"}
	if file != "" {
		if file, err = filepath.Abs(file); err != nil {
			return nil, err
		}
		request.Path += "?file=" + url.QueryEscape(file)
	}
	ask := func(part string, c *client.Client) error {
		answer, err := client.Do[api.Reloaded](cmd.Context(), c, request)
		if err == nil {
			done = append(done, reloaded{part, answer})
		}
		return err
	}
	runnerErr := client.ErrUnreachable
	if control, _ := dataDir(cmd).Read(datadir.RunnerControl); control != "" {
		address, token, _ := strings.Cut(control, " ")
		runnerErr = ask("runner", &client.Client{URL: address, Token: token})
	}
	hub, err := client.Find(dataDir(cmd))
	if err == nil {
		err = ask("hub", hub)
	}
	switch {
	case errors.Is(runnerErr, client.ErrUnreachable), statusOf(runnerErr) == http.StatusConflict && err == nil:
		return done, err
	case runnerErr == nil && statusOf(err) != http.StatusUnprocessableEntity:
		// Whoever has a runner need not be its hub's owner.
		if err != nil && hub != nil && statusOf(err) != http.StatusConflict {
			done[0].Notes = append(done[0].Notes, fmt.Sprintf("The hub was not reloaded: %v.", err))
		}
		return done, nil
	case runnerErr == nil:
		return done, err
	}
	return done, runnerErr
}

func statusOf(err error) int {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem.Status
	}
	return 0
}

// reloadIfRunning follows a command that has changed the configuration's file.
func reloadIfRunning(cmd *cobra.Command, file string) error {
	done, err := reload(cmd, file)
	sayReloaded(cmd, done)
	switch {
	case errors.Is(err, client.ErrUnreachable):
		say(cmd, "It takes effect when Earshot starts, or at `earshot reload` where it runs.")
	case statusOf(err) == http.StatusConflict:
		say(cmd, "The running Earshot was not reloaded: %v.", err)
	case err != nil:
		return fmt.Errorf("the file was changed, but Earshot was not reloaded: %w", err)
	}
	return nil
}

func sayReloaded(cmd *cobra.Command, all []reloaded) {
	for _, done := range all {
		sections := func(format string, names []string) {
			if len(names) > 0 {
				say(cmd, format, strings.Join(names, ", "))
			}
		}
		say(cmd, "The %s has read %s.", done.Part, done.File)
		if len(done.Applied)+len(done.Restart)+len(done.Elsewhere) == 0 {
			say(cmd, "Nothing in it has changed.")
		}
		sections("Applied: %s.", done.Applied)
		sections("Not applied until a restart: %s.", done.Restart)
		if len(all) == 1 {
			sections("Not read by the "+done.Part+": %s.", done.Elsewhere)
		}
		for _, note := range done.Notes {
			say(cmd, "%s", note)
		}
	}
}
