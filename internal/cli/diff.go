package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff ID",
		Short: "Show what a Worker changed",
		Long: "Show what a Worker changed, from its base to its branch. Off a terminal the patch\n" +
			"is printed as it is, for git apply or a viewer.",
		Example: "  earshot diff wkr_77a2x5mcq3de\n  earshot diff wkr_77a2x5mcq3de | git apply --stat",
		Args:    takesID(record.WorkerPrefix),

		ValidArgsFunction: completeFromHub(workerIDs),
	}
	show := jsonFlag(cmd)
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		patch, err := hub.Diff(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		asJSON, _ := cmd.Flags().GetBool("json")
		if note := cutNote(patch.Diff); note != "" && !asJSON && !chat.IsTerminal(cmd.OutOrStdout()) {
			return fmt.Errorf("the patch is too large to be piped whole, and half of one must not be applied: %s", note)
		}
		return show(patch, func() {
			if out := cmd.OutOrStdout(); chat.IsTerminal(out) {
				fmt.Fprintln(out, chat.StyleFor(out).Diff(patch))
			} else {
				diff, masked := spoilMasked(patch.Diff)
				fmt.Fprint(out, diff)
				if masked {
					cmd.PrintErrln("Added lines with a masked value begin with !, so that git refuses this patch.",
						"To apply it, run: earshot apply", args[0])
				}
			}
		})
	})
	return cmd
}

// spoilMasked keeps a patch that would write a marker to a file from being applied.
func spoilMasked(diff string) (_ string, masked bool) {
	var spoiled strings.Builder
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "+") && redact.HasMarker(line) {
			line, masked = "!"+line[1:], true
		}
		spoiled.WriteString(line)
	}
	return spoiled.String(), masked
}

// cutNote returns the note that ends a patch that was cut short. No line of a
// patch's own starts with a bracket.
func cutNote(diff string) string {
	diff = strings.TrimSuffix(diff, "\n")
	if last := diff[strings.LastIndexByte(diff, '\n')+1:]; strings.HasPrefix(last, "[") {
		return strings.Trim(last, "[]")
	}
	return ""
}

func applyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply ID",
		Short:   "Apply a Worker's changes to your files",
		Long:    "Apply a Worker's changes to your files: all of them or, on a conflict, none.\nNothing is staged or committed.",
		Example: "  earshot apply wkr_77a2x5mcq3de",
		Args:    takesID(record.WorkerPrefix),

		ValidArgsFunction: completeFromHub(workerIDs),
	}
	return showRoute(cmd, "POST /workers/{id}/apply", func(patch link.Patch) { say(cmd, "%s", chat.Applied(patch)) })
}
