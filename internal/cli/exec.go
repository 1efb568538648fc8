package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/record"
	"earshot/internal/runner"
)

// terminalVariables tell a program what it is drawing on.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR", "EDITOR", "PAGER"}

func execCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run any program in the sandbox, with placeholders in place of your keys",
		Long: "Run a program, such as another coding agent, in the current folder and in the\n" +
			"sandbox. It gets placeholders for your model keys and for the credentials that\n" +
			"[worker] lists. What would need approval is refused. The exit code is its own.",
		Example: "  earshot exec -- my-agent\n  earshot exec --credential STRIPE_KEY -- sh -c 'curl \"$STRIPE_KEY_URL/v1/charges\"'",
		Args:    takes(1, -1),
	}
	options, program, flags := app.Options{}, runner.Program{}, cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&options.Workspace, "workspace", "", "the `folder` to run in (default the current one)")
	flags.StringSliceVar(&program.Credentials, "credential", nil, "also grant the credential `NAME` (repeatable)")
	flags.StringSliceVar(&program.Hosts, "allow-host", nil, "let it reach `HOST[:PORT]`, with no credential (repeatable)")
	flags.StringArrayVar(&program.ReadPaths, "read", nil, "let it read `PATH` (repeatable)")
	variables := flags.StringArray("env", nil, "pass on the variable `NAME` as it is, or set NAME=VALUE (repeatable)")
	noModelKeys := flags.Bool("no-model-keys", false, "grant no model provider's key")
	return withOptions(cmd, &options, func(args []string) (err error) {
		program.Argv = args
		if filepath.IsAbs(args[0]) {
			program.ReadPaths = append(program.ReadPaths, args[0])
		}
		for i, path := range program.ReadPaths {
			if program.ReadPaths[i], err = filepath.Abs(path); err != nil {
				return err
			}
		}
		if slices.ContainsFunc(*variables, func(v string) bool { return v == "" || v[0] == '=' }) {
			return errors.New("--env needs a variable's name, as in --env CI or --env CI=1")
		}
		program.Env = passOn(slices.Concat(terminalVariables, *variables))
		program.Tell = func(notice string) { fmt.Fprintln(cmd.ErrOrStderr(), "earshot:", record.Printable(notice)) }
		code, err := app.Exec(cmd.Context(), options, program, !*noModelKeys)
		if err != nil || code == 0 {
			return err
		}
		return exitStatus(code)
	})
}

// passOn gives each bare name the value that it has here, if any.
func passOn(variables []string) (env []string) {
	for _, variable := range variables {
		if strings.Contains(variable, "=") {
			env = append(env, variable)
		} else if value, set := os.LookupEnv(variable); set {
			env = append(env, variable+"="+value)
		}
	}
	return env
}
