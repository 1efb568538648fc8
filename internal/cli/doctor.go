package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say what protection is in force and how to get more",
		Long: "Check the configuration, the data folder, git, the vault, the workspaces, the\n" +
			"model's key, the credentials, each channel, hook and place, and the sandbox, in\n" +
			"which it tries a commit, a terminal and a download. It exits with 1 if a\n" +
			"check fails. It posts nothing, and calls no model without --live.",
		Example: "  earshot doctor\n  earshot doctor --live\n  earshot doctor --json",
		Args:    cobra.NoArgs,
	}
	loadConfig, show := configFlag(cmd), jsonFlag(cmd)
	limit := cmd.Flags().Duration("timeout", 30*time.Second, "the `time` that the channels and models have to answer; 2m with --live")
	live := cmd.Flags().Bool("live", false, "also have each model call a tool, which costs about a cent")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *limit <= 0 {
			return errors.New("--timeout must be a time above zero, such as 1m")
		}
		if *live && !cmd.Flags().Changed("timeout") {
			*limit = 2 * time.Minute
		}
		checks := app.Doctor(cmd.Context(), loadConfig, dataDir(cmd), *limit, *live)
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		ok := !slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.Failed })
		err := show(map[string]any{"ok": ok, "checks": checks}, func() {
			width := 12
			for _, check := range checks {
				width = max(width, len(check.Name))
			}
			for _, check := range checks {
				lines := slices.Concat([]string{strings.TrimSpace(check.Summary)}, check.Details, check.Advice)
				text := strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n"+strings.Repeat(" ", 10+width))
				say(cmd, "%-8s %-*s %s", check.Status, width, check.Name, text)
			}
		})
		if err != nil || ok {
			return err
		}
		return exitStatus(exitFailed)
	}
	return cmd
}
