package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/hub/watch"
)

func watchesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "watches", Short: "List what waits for an event, such as a merge", Args: cobra.NoArgs}
	cmd.Example = "  earshot watches\n  earshot stop wch_4kq2m7xw3a5b"
	showAll(cmd, "/watches", func(all []watch.Watch) {
		if len(all) == 0 {
			say(cmd, `No watch waits. Ask for one in the chat, such as "tell me when PR 2 merges".`)
			return
		}
		rows := [][]string{{"WATCH", "WAITS FOR", "UNTIL", "BY", "THEN"}}
		for _, w := range all {
			rows = append(rows, []string{w.ID, w.Awaits(), w.Expires.Local().Format(time.DateOnly), cmp.Or(w.Worker, w.Author), w.Does()})
		}
		table(cmd, rows)
	})
	return cmd
}
