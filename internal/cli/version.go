package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"earshot/internal/version"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  earshot version --json", Args: cobra.NoArgs}
	show := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		return show(map[string]string{"version": version.String(), "go": runtime.Version(), "platform": platform}, func() {
			say(cmd, "earshot %s (%s, %s)", version.String(), runtime.Version(), platform)
		})
	}
	return cmd
}
