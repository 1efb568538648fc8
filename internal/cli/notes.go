package cli

import (
	"net/url"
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
		noteChangeCommand("approve ID", "Put a proposed Note in force, or grant a request to end one", takesID(record.NotePrefix),
			"POST /notes/{id}/approve"),
		noteChangeCommand("rm ID", "End a Note, or turn a proposed one down", takesID(record.NotePrefix), "DELETE /notes/{id}"),
	)
	return cmd
}

func lessonsCommand() *cobra.Command {
	cmd := lessonsListCommand()
	cmd.Use, cmd.Aliases, cmd.Short = "lessons", nil, "List and change what Workers have found out about each workspace"
	cmd.Example = "  earshot lessons\n  earshot lessons add --workspace shop \"The tests need APP_ENV=test.\""
	add := noteChangeCommand("add TEXT...", "Add a lesson", takes(1, -1), "POST /lessons")
	add.Flags().String("workspace", "", "the workspace that it is about, if not the default one")
	cmd.AddCommand(
		lessonsListCommand(), add,
		noteChangeCommand("edit ID TEXT...", "Change what a lesson says", takes(2, -1), "PUT /lessons/{id}"),
		noteChangeCommand("approve ID", "Accept a proposed lesson, or a request to retire one", takesID(record.NotePrefix),
			"POST /lessons/{id}/approve"),
		noteChangeCommand("rm ID", "Retire a lesson, or turn a proposed one down", takesID(record.NotePrefix), "DELETE /lessons/{id}"),
	)
	return cmd
}

func notesListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the Notes that are in force or proposed", Args: cobra.NoArgs}
	return showAll(cmd, "/notes", notesPrinter(cmd, "There are no Notes. Add one with: earshot notes add TEXT"))
}

func lessonsListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the lessons that are in use or proposed", Args: cobra.NoArgs}
	workspace := cmd.Flags().String("workspace", "", "only those for this workspace")
	return showing(cmd, func([]string) ([]record.Note, error) {
		return callAll[record.Note](cmd, "/lessons?workspace="+url.QueryEscape(*workspace))
	}, notesPrinter(cmd, "There are no lessons. Workers leave them, or add one with: earshot lessons add TEXT"))
}

func notesPrinter(cmd *cobra.Command, none string) func([]record.Note) {
	return func(all []record.Note) {
		if len(all) == 0 {
			cmd.PrintErrln(none)
		}
		// A table would cut the text short, and the owner approves all of it.
		for _, note := range all {
			say(cmd, "%s  %-8s  %s", note.ID, note.State, noteText(note))
			if note.State == record.NoteProposed {
				say(cmd, "  It waits because %s.", note.Doubt)
			}
		}
	}
}

// noteText is a Note's text, with what it is for and where it comes from.
func noteText(note record.Note) string {
	var about []string
	if note.Ends != "" || note.IsLesson() {
		about = append(about, note.Kind())
	}
	if note.Person != "" {
		about = append(about, "from "+note.Person)
	} else if note.IsLesson() && len(note.Cites) > 0 {
		about = append(about, "from "+note.Cites[0])
	}
	if len(about) == 0 {
		return note.Text
	}
	return note.Text + " (" + strings.Join(about, ", ") + ")"
}

// noteChangeCommand sends the words after the ID, if there are any, as the Note's text.
func noteChangeCommand(use, short string, args cobra.PositionalArgs, route string) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	return showing(cmd, func(words []string) (record.Note, error) {
		if strings.Contains(route, "{id}") {
			words = words[1:]
		}
		if len(words) == 0 {
			return call[record.Note](cmd, route, nil)
		}
		body := map[string]string{"text": strings.Join(words, " ")}
		if workspace := cmd.Flags().Lookup("workspace"); workspace != nil {
			body["workspace"] = workspace.Value.String()
		}
		return call[record.Note](cmd, route, body)
	}, func(note record.Note) {
		say(cmd, "%s is %s: %s", note.ID, note.State, noteText(note))
		if note.Was != "" {
			say(cmd, "The Note that this changed was %s's.", note.Was)
		}
	})
}
