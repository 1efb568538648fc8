package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"earshot/internal/redact"
	"earshot/internal/secret"
)

func secretsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secrets",
		Short: "Keep keys in the encrypted vault",
		Long: "Keep keys in the encrypted vault. The configuration names one as vault:NAME,\n" +
			"and a new value takes effect with no restart. No command prints a value.",
		Example: "  earshot secrets set STRIPE_KEY\n  earshot secrets import .env",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(secretsSetCommand(), secretsListCommand(), secretsRemoveCommand(), secretsImportCommand(), secretsScrubCommand())
	return cmd
}

func openVault(cmd *cobra.Command) *secret.Vault { return secret.OpenVault(string(dataDir(cmd))) }

func secretsSetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "set NAME",
		Short:   "Store a value from a hidden prompt or standard input",
		Example: "  earshot secrets set STRIPE_KEY\n  earshot secrets set GITHUB_APP_KEY < app.pem",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.Contains(args[0], "=") {
				return errors.New("give only the name, and type or pipe the value: an argument stays in the shell's history and shows in ps")
			}
			return secret.CheckName(args[0])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			value, err := readSecretValue(cmd, name)
			if err != nil {
				return fmt.Errorf("read the value of %s: %w", name, err)
			}
			if err := openVault(cmd).Set(name, value); err != nil {
				return err
			}
			if len(value) < redact.MinLength {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s is under %d bytes, too short to be hidden in output.\n", name, redact.MinLength)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Stored. In the configuration it is \"vault:%s\".\n", name)
			return err
		},
	}
}

// readSecretValue asks without an echo on a terminal, and reads all of any
// other input.
func readSecretValue(cmd *cobra.Command, name string) (string, error) {
	in, ok := cmd.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(in.Fd())) {
		return secret.ReadValue(cmd.InOrStdin())
	}
	// Ctrl-C must not leave the terminal without its echo.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	state, err := term.GetState(int(in.Fd()))
	if err != nil {
		return "", err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Value of %s (hidden): ", name)
	defer fmt.Fprintln(cmd.ErrOrStderr())
	var value string
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = readTypedValue(func() ([]byte, error) { return term.ReadPassword(int(in.Fd())) })
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return "", errors.Join(errors.New("interrupted"), term.Restore(int(in.Fd()), state))
	}
}

// readTypedValue reads one line, or a pasted key up to its END line, which
// would otherwise spill into the shell.
func readTypedValue(readLine func() ([]byte, error)) (string, error) {
	var value string
	for {
		line, err := readLine()
		if err != nil {
			return "", err
		}
		value += string(line) + "\n"
		if !strings.HasPrefix(value, "-----BEGIN ") || strings.Contains(string(line), "-----END ") {
			return strings.TrimSpace(value), nil
		}
	}
}

func secretsListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the names in the vault",
		Example: "  earshot secrets list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			entries, err := openVault(cmd).List()
			switch {
			case err != nil:
				return err
			case asJSON:
				return json.NewEncoder(cmd.OutOrStdout()).Encode(map[string]any{"items": entries})
			case len(entries) == 0:
				_, err := fmt.Fprintln(cmd.ErrOrStderr(), "The vault is empty. Add to it with: earshot secrets set NAME")
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tUPDATED")
			for _, entry := range entries {
				fmt.Fprintf(table, "%s\t%s\n", entry.Name, entry.Updated.Local().Format(time.DateTime))
			}
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func secretsRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "rm NAME",
		Short:   "Remove a value from the vault",
		Example: "  earshot secrets rm STRIPE_KEY",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := secret.CheckName(args[0]); err != nil {
				return err
			}
			if err := openVault(cmd).Remove(args[0]); err != nil {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Removed %s.\n", args[0])
			return err
		},
	}
}

func secretsImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Store the values of a .env file, and suggest presets",
		Long: "Store the values of a .env file, and suggest presets. The file is left as it is,\n" +
			"and - means standard input. If any line cannot be read, nothing is stored.",
		Example: "  earshot secrets import .env",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			variables, err := readEnvFile(cmd, args[0])
			if err != nil {
				return fmt.Errorf("nothing was imported from %s: %w", args[0], err)
			}
			report, err := importVariables(openVault(cmd), variables)
			if err != nil {
				return fmt.Errorf("nothing was imported from %s: %w", args[0], err)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), report+suggestCredentials(variables))
			return err
		},
	}
}

// openInput opens a file, or standard input for "-".
func openInput(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	return os.Open(path)
}

func readEnvFile(cmd *cobra.Command, path string) ([]secret.Variable, error) {
	in, err := openInput(cmd, path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	data, err := io.ReadAll(io.LimitReader(in, secret.MaxEnvFile+1))
	if err != nil {
		return nil, err
	}
	return secret.ParseEnv(data)
}

// importVariables stores the variables, and says what became of each.
func importVariables(vault *secret.Vault, variables []secret.Variable) (string, error) {
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	values := map[string]string{}
	for _, v := range variables {
		if strings.TrimSpace(v.Value) == "" {
			fmt.Fprintf(table, "%s\tskipped: it is empty\n", v.Name)
			continue
		}
		outcome := "replaced"
		switch old, err := vault.Get(v.Name); {
		case errors.Is(err, secret.ErrNotSet):
			outcome = "stored"
		case err != nil:
			return "", err
		case old == v.Value:
			outcome = "unchanged"
		}
		if v.Unexpanded {
			outcome += ", as written: its $ was not expanded"
		}
		values[v.Name] = v.Value
		fmt.Fprintf(table, "%s\t%s\n", v.Name, outcome)
	}
	if len(values) == 0 {
		return "", errors.New("it has no NAME=value line with a value")
	}
	err := errors.Join(table.Flush(), vault.Import(values))
	return report.String(), err
}

func suggestCredentials(variables []secret.Variable) string {
	var sections string
	for _, v := range variables {
		// A credential's name is a variable in a job, and a bare key in TOML.
		if preset := secret.SuggestPreset(v.Name, v.Value); preset != "" && v.Value != "" && !strings.ContainsAny(v.Name, ".-") {
			sections += fmt.Sprintf("\n[credentials.%s]\npreset = %q\nvalue = \"vault:%[1]s\"\n", v.Name, preset)
		}
	}
	if sections == "" {
		return ""
	}
	return "\nTo let Workers use these keys without seeing them, add this to the configuration,\n" +
		"and list the names in credentials under [worker]:\n" + sections
}
