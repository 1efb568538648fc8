package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/hub/api"
	"earshot/internal/hub/schedule"
	"earshot/internal/record"
)

func schedulesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "schedules", Short: "List, add and cancel what is to be done later", Args: cobra.NoArgs}
	cmd.Example = "  earshot schedules\n  earshot schedules add --in 1h \"check the deploy\""
	showAll(cmd, "/schedules", func(all []schedule.Schedule) {
		if len(all) == 0 {
			say(cmd, "There are no schedules. Ask for one in the chat, or use `earshot schedules add`.")
			return
		}
		rows := [][]string{{"SCHEDULE", "WHEN", "THREAD", "BY", "TEXT"}}
		for _, s := range all {
			rows = append(rows, []string{s.ID, s.When(), s.ThreadID, cmp.Or(s.Name, s.Author), s.Text})
		}
		table(cmd, rows)
	})
	cmd.AddCommand(addScheduleCommand(), &cobra.Command{
		Use: "cancel ID", Short: "Cancel a schedule", Args: takesID(record.SchedulePrefix),
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := call[schedule.Schedule](cmd, "DELETE /schedules/{id}", nil)
			if err != nil {
				return err
			}
			say(cmd, "Cancelled %s.", s.ID)
			return nil
		},
	})
	return cmd
}

func addScheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add TEXT", Short: "Have something done later", Args: takes(1, -1),
		Example: `  earshot schedules add --in 1h "check the deploy"
  earshot schedules add --cron "0 9 * * mon" --zone Europe/Berlin "list stale pull requests"`,
	}
	var body api.NewSchedule
	flags := cmd.Flags()
	flags.StringVar(&body.In, "in", "", "run once after this `wait`, such as 90m")
	flags.StringVar(&body.At, "at", "", "run once at this `time`, such as \"2030-01-31 09:00\"")
	flags.StringVar(&body.Cron, "cron", "", "run by this `expression` of five fields")
	flags.StringVar(&body.Zone, "zone", "", "the time `zone` (default the hub's)")
	flags.StringVar(&body.DeliverTo, "deliver-to", "", "send the answers to this `place`")
	flags.StringVar(&body.Thread, "thread", "chat", "a topic's `name` or a Thread's ID")
	return showing(cmd, func(args []string) (schedule.Schedule, error) {
		body.Text = strings.Join(args, " ")
		return call[schedule.Schedule](cmd, "POST /schedules", body)
	}, func(s schedule.Schedule) { say(cmd, "Set %s: %s.", s.ID, s.When()) })
}
