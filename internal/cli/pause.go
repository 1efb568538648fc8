package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/record"
)

func pauseCommand() *cobra.Command {
	return pausingCommand("pause", "Pause every agent, or one Worker; events are still stored",
		"Paused. Events are still stored, and jobs that were started go on. `earshot resume` ends the pause.")
}

func resumeCommand() *cobra.Command {
	return pausingCommand("resume", "End a pause, or allow as much again under a cap that was reached", "Resumed.")
}

func pausingCommand(verb, short, done string) *cobra.Command {
	return &cobra.Command{
		Use:     verb + " [WORKER]",
		Short:   short,
		Example: "  earshot " + verb + "\n  earshot " + verb + " wkr_77a2x2mcq4de",
		Args:    cobra.MatchAll(takes(0, 1), idOf(record.WorkerPrefix)),
		RunE: func(cmd *cobra.Command, args []string) error {
			route := "POST /" + verb
			if len(args) > 0 {
				route = "POST /workers/{id}/" + verb
			}
			switch w, err := call[record.Worker](cmd, route, nil); {
			case err != nil:
				return err
			case len(args) > 0:
				say(cmd, "%s is %s.", w.ID, w.State)
			default:
				say(cmd, "%s", done)
			}
			return nil
		},
	}
}
