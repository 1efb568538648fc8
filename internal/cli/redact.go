package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/redact"
)

func redactCommand() *cobra.Command {
	var names []string
	cmd := &cobra.Command{
		Use:   "redact",
		Short: "Copy standard input to standard output, without secrets",
		Long: "Copy standard input to standard output, line by line, without secrets. It hides\n" +
			"well-known kinds of key, the values in the vault, and the values of environment\n" +
			"variables with names such as X_KEY, X_TOKEN, X_SECRET and X_PASSWORD.",
		Example: "  make deploy 2>&1 | earshot redact\n  earshot redact --env DATABASE_URL < build.log > clean.log",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringSliceVar(&names, "env", nil, "also hide the value of the variable `NAME` (repeatable)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Going on without the vault would print what the user expects hidden.
		secrets, err := openVault(cmd).Secrets()
		if err != nil {
			return err
		}
		for _, name := range names {
			value := os.Getenv(name)
			if len(strings.TrimSpace(value)) < redact.MinLength {
				// CI leaves secrets unset for forks, so this is no reason to fail.
				// The name is not repeated: it may be a value, given as $NAME.
				fmt.Fprintf(cmd.ErrOrStderr(), "--env number %d hides nothing: it must name a variable that holds %d bytes or more.\n",
					slices.Index(names, name)+1, redact.MinLength)
			}
			secrets = append(secrets, redact.Secret{Name: name, Value: value})
		}
		clean := redact.New(append(secrets, environmentSecrets()...)...).Writer(cmd.OutOrStdout())
		_, err = io.Copy(clean, cmd.InOrStdin())
		return errors.Join(err, clean.Close())
	}
	return cmd
}

// environmentSecrets returns the variables whose names suggest a secret.
func environmentSecrets() []redact.Secret {
	var secrets []redact.Secret
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !redact.SecretName(name) {
			continue
		}
		// SSH_KEY may hold the path of a key.
		if filepath.IsAbs(value) {
			if _, err := os.Stat(value); err == nil {
				continue
			}
		}
		secrets = append(secrets, redact.Secret{Name: name, Value: value})
	}
	return secrets
}
