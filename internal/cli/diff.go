package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/chat"
	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func diffCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff ID",
		Short: "Show what a Worker changed",
		Long: "Show what a Worker changed, and the commit that names this state of it. Off a terminal\n" +
			"only the patch is printed, for git apply or a viewer.",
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
				if patch.Diff != "" {
					say(cmd, "\nThis is commit %.12[2]s. To take exactly this: earshot apply %[1]s %.12[2]s", args[0], patch.Commit)
				}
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
		Use:   "apply ID [COMMIT]",
		Short: "Apply a Worker's changes to your files",
		Long: "Apply a Worker's changes to your files: all of them or, on a conflict, none.\n" +
			"COMMIT is the one that `earshot diff` showed. Without it, work that has changed since\n" +
			"its last diff is refused. Nothing is staged or committed without --commit.",
		Example: "  earshot apply wkr_77a2x5mcq3de\n  earshot apply wkr_77a2x5mcq3de 3f9c2a71b0de --commit",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				if commit := args[1]; len(commit) < 4 || len(commit) > 64 || strings.Trim(commit, "0123456789abcdef") != "" {
					return fmt.Errorf("%q is not a commit; give the one that `earshot diff` shows", record.Line(commit, 70))
				}
				args = args[:1]
			}
			return takesID(record.WorkerPrefix)(cmd, args)
		},

		ValidArgsFunction: completeFromHub(workerIDs),
	}
	var how api.Apply
	cmd.Flags().BoolVar(&how.Commit, "commit", false, "also put the Worker's commits on your present branch")
	show := jsonFlag(cmd)
	cmd.RunE = withHub(func(cmd *cobra.Command, hub *client.Client, args []string) error {
		if len(args) == 2 {
			how.Reviewed = args[1]
		}
		patch, err := hub.Apply(cmd.Context(), args[0], how)
		if err != nil {
			return err
		}
		return show(patch, func() { say(cmd, "%s", chat.Applied(patch)) })
	})
	return cmd
}
