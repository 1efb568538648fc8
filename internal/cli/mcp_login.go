package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/oauth"
	"earshot/internal/secret"
)

func openLogins(cmd *cobra.Command) (*oauth.Store, *secret.Resolver) {
	secrets := new(redact.Set)
	resolver := secret.NewResolver(string(dataDir(cmd)), secrets)
	return oauth.NewStore(resolver, secrets), resolver
}

func mcpLoginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to the server of [mcp.NAME], and keep its tokens in the vault",
		Long: "Log in to a hosted MCP server with OAuth. A running Earshot uses the login at once.\n" +
			"Over SSH, open the address on your own machine, and paste back the one that the browser ends on.",
		Example: "  earshot mcp login tracker\n  earshot mcp login tracker --no-browser",
		Args:    takes(1, 1),
	}
	loadConfig := configFlag(cmd)
	noBrowser := cmd.Flags().Bool("no-browser", false, "only print the address to open")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := loadConfig()
		if err != nil {
			return err
		}
		name := args[0]
		section, known := cfg.MCP[name]
		switch {
		case !known:
			names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(cfg.MCP)), ", "), "none")
			return fmt.Errorf("%s has no MCP server named %.80q (it has: %s); add a section [mcp.NAME] with its url", cfg.Path, name, names)
		case section.URL == "":
			return fmt.Errorf("[mcp.%s] is a command, and a login is for a server with a url", name)
		case !section.TakesLogin():
			return fmt.Errorf("[mcp.%s] has a key already; to log in instead, remove its credentials or its Authorization header", name)
		}
		logins, resolver := openLogins(cmd)
		section, err = section.Resolved(func(reference string) (string, error) { return resolver.Resolve(cmd.Context(), reference) })
		if err != nil {
			return err
		}
		err = logins.Login(cmd.Context(), http.DefaultTransport, oauth.Server{Name: name, MCPServer: section}, oauth.Person{
			Pasted: cmd.InOrStdin(),
			Tell:   func(line string) { say(cmd, "%s", line) },
			Open: func(address string) {
				say(cmd, "To log in to %s, open this address:\n\n%s\n", name, address)
				say(cmd, "If the browser is on another machine, it ends on a page that does not load. Paste that page's address here.")
				if !*noBrowser {
					go openBrowser(address)
				}
			},
		})
		if err != nil {
			return fmt.Errorf("log in to %s: %w", name, err)
		}
		say(cmd, "Logged in to %s. The tokens are in the vault.", name)
		if cfg.Broker.Socket != "" {
			say(cmd, "The broker reads its own vault. If its data folder is not %s, log in as its user, with its --data.", dataDir(cmd))
		}
		return nil
	}
	return cmd
}

func mcpLogoutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "logout NAME",
		Short:   "Revoke the login to a server, and take it out of the vault",
		Example: "  earshot mcp logout tracker",
		Args:    takes(1, 1),
	}
	// A login can outlast its section, so the file is not read.
	cmd.Flags().String("config", "", "taken as by login, and not needed")
	_ = cmd.Flags().MarkHidden("config")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		logins, _ := openLogins(cmd)
		switch err := logins.Logout(cmd.Context(), http.DefaultTransport, args[0]); {
		case errors.Is(err, oauth.ErrNoLogin):
			say(cmd, "There is no login to %s in %s.", record.Line(args[0], 80), dataDir(cmd))
		case errors.Is(err, oauth.ErrNotRevoked):
			say(cmd, "Logged out of %s, but %v.\nYou can end Earshot's access in that service's settings.", args[0], err)
		case err != nil:
			return err
		default:
			say(cmd, "Logged out of %s. Its tokens are revoked.", args[0])
		}
		return nil
	}
	return cmd
}

// openBrowser tries the commands in $BROWSER, or else the desktop's. The address is printed in any case.
func openBrowser(address string) {
	browsers := os.Getenv("BROWSER")
	switch {
	case browsers != "":
	case runtime.GOOS == "darwin" && os.Getenv("SSH_CONNECTION") == "":
		browsers = "open"
	case os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "":
		browsers = "xdg-open"
	default:
		return
	}
	for browser := range strings.SplitSeq(browsers, ":") {
		if _, err := exec.LookPath(browser); err == nil {
			browser = record.ShellQuoted(browser) // Its path may have spaces.
		}
		// The address comes from outside, so the shell gets it as an argument and never as code.
		script := strings.NewReplacer(`'%s'`, `"$1"`, `"%s"`, `"$1"`, "%s", `"$1"`).Replace(browser)
		if script == browser {
			script += ` "$1"`
		}
		if strings.TrimSpace(browser) != "" && exec.Command("/bin/sh", "-c", script, "sh", address).Run() == nil {
			return
		}
	}
}
