package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/adrg/xdg"
	"github.com/spf13/cobra"

	"earshot/internal/service"
)

func serviceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "service", Short: "Keep Earshot running, with systemd or launchd"}
	cmd.Example = "  earshot service install\n  earshot service uninstall"
	install := &cobra.Command{
		Use:     "install [up|hub|runner] [FLAGS]",
		Short:   "Write a service that runs this command in this folder",
		Example: "  earshot service install\n  earshot service install runner --hub https://earshot.example.com",
	}
	// What follows the role belongs to the service.
	install.Flags().SetInterspersed(false)
	show := install.Flags().Bool("print", false, "print the service's file instead of writing it")
	install.RunE = func(cmd *cobra.Command, args []string) error {
		s, definition, err := describeService(cmd, args)
		if err != nil {
			return err
		}
		if *show {
			_, err := fmt.Fprint(cmd.OutOrStdout(), definition.Text)
			return err
		}
		return installService(cmd, s, definition)
	}
	cmd.AddCommand(install, &cobra.Command{
		Use: "uninstall [up|hub|runner]", Short: "Remove the service's file", Args: takes(0, 1), RunE: uninstallService,
	})
	return cmd
}

func describeService(cmd *cobra.Command, args []string) (s service.Service, definition service.Definition, err error) {
	if len(args) == 0 {
		args = []string{"up"}
	}
	if !slices.Contains([]string{"up", "hub", "runner"}, args[0]) {
		return s, definition, fmt.Errorf("%q cannot be a service; choose up, hub or runner", args[0])
	}
	// A mistake is better found now than in the system's log.
	role, flags, err := rootCommand().Find(args)
	if err != nil {
		return s, definition, err
	}
	if err := errors.Join(role.ParseFlags(flags), role.ValidateArgs(role.Flags().Args())); err != nil {
		return s, definition, err
	}
	if cmd.Name() == "install" && args[0] == "runner" && !role.Flags().Changed("hub") {
		return s, definition, errors.New("name the runner's hub with --hub URL")
	}
	if !role.Flags().Changed("data") {
		args = append(args, "--data", string(dataDir(cmd)))
	}
	program, noProgram := os.Executable()
	dir, noDir := os.Getwd()
	command := append([]string{program}, args...)
	s = service.Service{Role: args[0], Command: command, Dir: dir, Path: os.Getenv("PATH"), Home: xdg.Home, ConfigHome: xdg.ConfigHome}
	definition, err = s.Definition(runtime.GOOS)
	return s, definition, errors.Join(noProgram, noDir, err)
}

func installService(cmd *cobra.Command, s service.Service, definition service.Definition) error {
	for _, file := range []string{definition.File, s.EnvFile()} {
		if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
			return err
		}
	}
	if _, err := os.Stat(s.EnvFile()); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(s.EnvFile(), []byte("# NAME=value lines for the service, such as keys and tokens.\n"), 0o600); err != nil {
			return err
		}
	}
	if err := os.WriteFile(definition.File, []byte(definition.Text), 0o600); err != nil {
		return err
	}
	say(cmd, "Wrote %s.\nThe service does not get this shell's variables: put its keys and tokens in %s. Then start it:\n\n  %s",
		definition.File, s.EnvFile(), definition.Start)
	return nil
}

func uninstallService(cmd *cobra.Command, args []string) error {
	s, definition, err := describeService(cmd, args)
	if err != nil {
		return err
	}
	if err := os.Remove(definition.File); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("no such service is installed: there is no %s", definition.File)
	} else if err != nil {
		return err
	}
	say(cmd, "Removed %s, and kept %s. If the service still runs, stop it:\n\n  %s", definition.File, s.EnvFile(), definition.Stop)
	return nil
}
