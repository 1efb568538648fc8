package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say what protection is in force and how to get more",
		Long: "Check the configuration, the data folder, git, the vault, the model's key, the\n" +
			"credentials and the sandbox. It exits with 1 if a check fails, and calls no model.",
		Example: "  earshot doctor\n  earshot doctor --json",
		Args:    cobra.NoArgs,
	}
	loadConfig, show := configFlag(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		checks := app.Doctor(cmd.Context(), loadConfig, dataDir(cmd))
		ok := !slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.Failed })
		err := show(map[string]any{"ok": ok, "checks": checks}, func() {
			for _, check := range checks {
				lines := slices.Concat([]string{strings.TrimSpace(check.Summary)}, check.Details, check.Advice)
				say(cmd, "%-8s %-12s %s", check.Status, check.Name, strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n"+strings.Repeat(" ", 22)))
			}
		})
		if err != nil || ok {
			return err
		}
		return exitStatus(exitFailed)
	}
	return cmd
}
