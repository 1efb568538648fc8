package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/client"
	"earshot/internal/config"
	"earshot/internal/runner/mcpclient/bridge"
	"earshot/internal/runner/mcpclient/hostfile"
	"earshot/internal/secret"
)

func mcpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve Earshot's jobs, memory and Workers to an MCP host",
		Long: "Speak MCP on standard input and output, on behalf of the running hub.\n" +
			"An MCP host starts this command; docs/mcp.md has the lines to paste.",
		Example: "  claude mcp add earshot -- earshot mcp\n  earshot mcp import ~/.cursor/mcp.json\n  earshot mcp login tracker",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return bridge.Serve(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), func() (url, token string, err error) {
				hub, err := client.Find(dataDir(cmd))
				if err != nil {
					return "", "", err
				}
				return hub.URL, hub.Token, nil
			})
		},
	}
	cmd.AddCommand(mcpImportCommand(), mcpLoginCommand(), mcpLogoutCommand())
	return cmd
}

func mcpImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import FILE",
		Short:   "Add the servers of another host's JSON file, with their keys in the vault",
		Example: "  earshot mcp import .mcp.json --dry-run\n  earshot mcp import ~/.cursor/mcp.json",
		Args:    takes(1, 1),
	}
	given := cmd.Flags().String("config", "", "the configuration `file` to add to (default "+config.DefaultPath()+")")
	dryRun := cmd.Flags().Bool("dry-run", false, "print the sections, and change nothing")
	expose := cmd.Flags().Bool("expose", false, "let the servers' programs hold the real values of their keys")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		path, vault := cmp.Or(*given, config.DefaultPath()), openVault(cmd)
		imported, err := convertHostFile(args[0], path, vault, *expose)
		if err != nil {
			return err
		}
		if *dryRun {
			say(cmd, "%s", strings.TrimSpace(imported.TOML))
		} else if len(imported.Servers) > 0 {
			if err := saveImport(imported, path, vault); err != nil {
				return err
			}
			say(cmd, "Added to %s: %s.", path, strings.Join(imported.Servers, ", "))
			if len(imported.Secrets) > 0 {
				names := strings.Join(slices.Sorted(maps.Keys(imported.Secrets)), ", ")
				say(cmd, "Stored in the vault: %s.\n%s is unchanged, and still holds those values.", names, args[0])
			}
		}
		for _, note := range imported.Notes {
			say(cmd, "# %s", note)
		}
		if imported.Failed > 0 {
			return exitStatus(exitFailed)
		}
		return nil
	}
	return cmd
}

func convertHostFile(source, configPath string, vault *secret.Vault, expose bool) (imported hostfile.Import, err error) {
	around := hostfile.Surroundings{Config: &config.Config{}, Vault: map[string]string{}, Expose: expose}
	if existing, err := app.Schema().Load(configPath); err == nil {
		around.Config = existing
	} else if !errors.Is(err, fs.ErrNotExist) {
		return imported, err
	}
	stored, err := vault.List()
	if err != nil {
		return imported, err
	}
	for _, each := range stored {
		if around.Vault[each.Name], err = vault.Get(each.Name); err != nil {
			return imported, err
		}
	}
	around.Home, _ = os.UserHomeDir()
	around.Workspace, _ = os.Getwd()
	file, err := os.Open(source)
	if err != nil {
		return imported, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, hostfile.MaxSize+1))
	if err != nil {
		return imported, fmt.Errorf("import %s: %w", source, err)
	}
	if imported, err = hostfile.Convert(data, around); err != nil {
		return imported, fmt.Errorf("import %s: %w", source, err)
	}
	return imported, nil
}

// saveImport only appends, so the file keeps its comments, its mode and its links.
func saveImport(imported hostfile.Import, path string, vault *secret.Vault) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := app.Schema().Parse(path, append(before, imported.TOML...)); err != nil {
		return fmt.Errorf("nothing was changed, as the sections cannot be appended; see them with --dry-run: %w", err)
	}
	if len(imported.Secrets) > 0 {
		if err := vault.SetAll(imported.Secrets); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(imported.TOML)
	return errors.Join(err, file.Close())
}
