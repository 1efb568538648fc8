package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/record"
)

func notesCommand() *cobra.Command {
	cmd := notesListCommand()
	cmd.Use, cmd.Aliases, cmd.Short = "notes", nil, "List and change standing facts and instructions"
	cmd.Example = "  earshot notes\n  earshot notes add \"Never deploy on Fridays.\""
	cmd.AddCommand(
		notesListCommand(),
		noteChangeCommand("add TEXT...", "Put a new Note in force", takes(1, -1), "POST /notes"),
		noteChangeCommand("edit ID TEXT...", "Change what a Note says", takes(2, -1), "PUT /notes/{id}"),
		noteChangeCommand("approve ID", "Put a proposed Note in force", takesID(record.NotePrefix), "POST /notes/{id}/approve"),
		noteChangeCommand("rm ID", "End a Note, or turn a proposed one down", takesID(record.NotePrefix), "DELETE /notes/{id}"),
	)
	return cmd
}

func notesListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the Notes that are in force or proposed", Args: cobra.NoArgs}
	return showAll(cmd, "/notes", func(all []record.Note) {
		if len(all) == 0 {
			cmd.PrintErrln("There are no Notes. Add one with: earshot notes add TEXT")
		}
		// A table would cut the text short, and the owner approves all of it.
		for _, note := range all {
			say(cmd, "%s  %-8s  %s", note.ID, note.State, note.Text)
		}
	})
}

// noteChangeCommand sends the words after the ID, if there are any, as the Note's text.
func noteChangeCommand(use, short string, args cobra.PositionalArgs, route string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	return showing(cmd, func(words []string) (record.Note, error) {
		if strings.Contains(route, "{id}") {
			words = words[1:]
		}
		var body any
		if len(words) > 0 {
			body = map[string]string{"text": strings.Join(words, " ")}
		}
		return call[record.Note](cmd, route, body)
	}, func(note record.Note) { say(cmd, "%s is %s: %s", note.ID, note.State, note.Text) })
}
