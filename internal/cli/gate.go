package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/hub/api"
)

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "gate", Short: "Show what became of the latest events, and why", Args: cobra.NoArgs}
	cmd.Example = "  earshot gate\n  earshot gate --limit 200 --json"
	cmd.Flags().Int("limit", 50, "how many events, up to 500")
	return showRoute(cmd, "GET /gate?limit={limit}", func(review api.GateReview) {
		if review.Observing {
			say(cmd, "Earshot is only observing: it starts no Worker and posts nothing.")
		}
		rows := [][]string{{"EVENT", "KIND", "FROM", "GATE", "DECIDED", "WHY"}}
		for _, event := range review.Events {
			var decided []string
			for _, d := range event.Decisions {
				decided = append(decided, strings.TrimSpace(d.Action+" "+d.Worker))
			}
			from := event.Source + ":" + event.Author
			rows = append(rows, []string{event.ID, string(event.Kind), from, string(event.Gate), strings.Join(decided, ", "), event.GateReason})
		}
		table(cmd, rows)
	})
}
