package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/record"
)

// takes accepts so many arguments, and answers any other number with the
// command's form. A negative most sets no limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) >= least && (most < 0 || len(args) <= most) {
			return nil
		}
		return fmt.Errorf("write it as `%s %s`", cmd.Parent().CommandPath(), cmd.Use)
	}
}

// takesNone answers any argument with the advice.
func takesNone(advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > 0 {
			return errors.New(advice)
		}
		return nil
	}
}

// takesID accepts one ID of a kind.
func takesID(kind record.Prefix) cobra.PositionalArgs {
	return cobra.MatchAll(takes(1, 1), idOf(kind))
}

// idOf checks the first argument, if there is one.
func idOf(kind record.Prefix) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return kind.Require(cmd.Name(), args[0])
	}
}

// refuseUnknown makes a mistyped subcommand an error. Left to itself, a command
// that only groups others prints its help and succeeds.
func refuseUnknown(group *cobra.Command) {
	if group.Runnable() {
		return
	}
	group.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	group.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, each := range cmd.Commands() {
			names = append(names, each.Name())
		}
		return fmt.Errorf("%s has no command %q; it has: %s", cmd.Name(), record.Line(args[0], 60), strings.Join(names, ", "))
	}
}
