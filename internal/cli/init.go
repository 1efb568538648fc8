package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"earshot/internal/config"
)

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a commented configuration file",
		Long:    "Write a configuration file in which every setting is a commented example.\nAn existing file is never overwritten.",
		Example: "  earshot init\n  earshot init --config team.toml\n  earshot init --config - | less",
		Args:    cobra.NoArgs,
	}
	path := cmd.Flags().String("config", config.DefaultPath(), "the `file` to write, or - for standard output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *path == "-" {
			_, err := fmt.Fprint(cmd.OutOrStdout(), config.Template)
			return err
		}
		if err := os.MkdirAll(filepath.Dir(*path), 0o700); err != nil {
			return err
		}
		file, err := os.OpenFile(*path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s exists, and was left as it is; `earshot init --config -` prints the examples", *path)
		} else if err != nil {
			return err
		}
		_, err = file.WriteString(config.Template)
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, os.Remove(*path))
		}
		say(cmd, "Wrote %s. Uncomment what you need; none of it is required.", *path)
		return nil
	}
	return cmd
}
