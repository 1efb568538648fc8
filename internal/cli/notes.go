package cli

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/record"
)

func notesCommand() *cobra.Command {
	cmd := notesListCommand()
	cmd.Use, cmd.Aliases, cmd.Short = "notes", nil, "List and change standing facts and instructions"
	cmd.Example = "  earshot notes\n  earshot notes add \"Never deploy on Fridays.\""
	path := func(id string) string { return "/notes/" + url.PathEscape(id) }
	text := func(words []string) any { return map[string]string{"text": strings.Join(words, " ")} }
	cmd.AddCommand(
		notesListCommand(),
		noteChangeCommand("add TEXT...", "Put a new Note in force", takes(1, -1), func(args []string) client.Request {
			return client.Request{Method: http.MethodPost, Path: "/notes", Body: text(args)}
		}),
		noteChangeCommand("edit ID TEXT...", "Change what a Note says", takes(2, -1), func(args []string) client.Request {
			return client.Request{Method: http.MethodPut, Path: path(args[0]), Body: text(args[1:])}
		}),
		noteChangeCommand("approve ID", "Put a proposed Note in force", takesID(record.NotePrefix), func(args []string) client.Request {
			return client.Request{Method: http.MethodPost, Path: path(args[0]) + "/approve"}
		}),
		noteChangeCommand("rm ID", "End a Note, or turn a proposed one down", takesID(record.NotePrefix), func(args []string) client.Request {
			return client.Request{Method: http.MethodDelete, Path: path(args[0])}
		}),
	)
	return cmd
}

func notesListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the Notes that are in force or proposed", Args: cobra.NoArgs}
	return showFromHub(cmd, func(hub *client.Client, _ []string) ([]record.Note, error) {
		return client.All[record.Note](cmd.Context(), hub, "/notes")
	}, func(all []record.Note) {
		if len(all) == 0 {
			cmd.PrintErrln("There are no Notes. Add one with: earshot notes add TEXT")
		}
		// A table would cut the text short, and the owner approves all of it.
		for _, note := range all {
			say(cmd, "%s  %-8s  %s", note.ID, note.State, note.Text)
		}
	})
}

func noteChangeCommand(use, short string, args cobra.PositionalArgs, request func(args []string) client.Request) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	return showFromHub(cmd, func(hub *client.Client, args []string) (record.Note, error) {
		return client.Do[record.Note](cmd.Context(), hub, request(args))
	}, func(note record.Note) { say(cmd, "%s is %s: %s", note.ID, note.State, note.Text) })
}
