package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/demo"
	"earshot/internal/redact"
)

const (
	demoPause = 1800 * time.Millisecond
	// demoOffer is how long the offer to stay up stands.
	demoOffer = 30 * time.Second
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Take a tour that needs no key",
		Long: "Watch Earshot fix a failing test in a small repository of its own. Only the model is scripted.\n" +
			"It needs git and sh, works in a temporary folder, and removes that afterwards.\n" +
			"The exit code is 0 only if the whole story happened.",
		Example: "  earshot demo\n  earshot demo --fast --stay",
		Args:    cobra.NoArgs,
	}
	fast := cmd.Flags().Bool("fast", false, "make no pauses and ask nothing, as off a terminal")
	stay := cmd.Flags().Bool("stay", false, "stay up afterwards, for a look at the console, until Ctrl-C")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		// A closed terminal or pipe must not skip the cleaning up.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGPIPE)
		defer stop()
		dir, err := os.MkdirTemp("", "earshot-demo")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		tour := demo.Options{Repo: filepath.Join(dir, "shop"), In: cmd.InOrStdin(), Out: cmd.OutOrStdout()}
		if !*fast && chat.Interactive(tour.In, tour.Out) {
			tour.Pause = demoPause
		}
		if err = playDemo(ctx, cmd, dir, tour, *stay); errors.Is(err, context.Canceled) {
			return exitStatus(exitInterrupted)
		}
		return err
	}
	return cmd
}

func playDemo(ctx context.Context, cmd *cobra.Command, dir string, tour demo.Options, stay bool) (err error) {
	if err := errors.Join(demo.Isolate(dir), demo.MakeRepo(ctx, tour.Repo)); err != nil {
		return err
	}
	secrets, log := new(redact.Set), &logFile{path: filepath.Join(dir, "demo.log"), limit: maxLogSize}
	defer log.Close()
	logTo(log, secrets)
	hub, err := app.Demo(ctx, dir, tour.Repo, demo.Model{Thinking: tour.Pause / 3}, secrets)
	if err != nil {
		return err
	}
	tour.Hub = &client.Client{URL: hub.URL, Token: hub.Token}
	defer func() { err = errors.Join(err, demo.StopWork(ctx, tour.Hub), hub.Stop()) }()

	say(cmd, "This is a demo: the model is scripted, so it needs no key or network.\n"+
		"The store, the agents' loop, the jobs and git are real.\n")
	if hub.Config.Sandbox == "off" {
		say(cmd, "No sandbox works here, so the demo's own commands run without one.\n`earshot doctor` says how to get one.\n")
	}
	if err := greet(cmd, hub, tour.Hub, false); err != nil {
		return err
	}
	if err := demo.Play(ctx, tour); err != nil {
		if logged, _ := os.ReadFile(log.path); len(logged) > 0 && !errors.Is(err, context.Canceled) {
			say(cmd, "\nThe log:\n%s", logged)
		}
		return err
	}
	say(cmd, "\nNow on your own code, with a provider's key:\n  earshot up --workspace ~/my-repo\n")
	if !stay && tour.Pause > 0 {
		offer, cancel := context.WithTimeout(ctx, demoOffer)
		defer cancel()
		answer, _ := ask(offer, cmd, "Stay up, so that you can look at all this in the console? [y/N] ")
		stay = strings.HasPrefix(answer, "y")
	}
	if stay {
		say(cmd, "The console is at %s\nCtrl-C ends the demo and removes its files.", hub.SignInLink())
		select {
		case <-ctx.Done():
		case <-hub.Done():
		}
	}
	return nil
}
