package cli

import (
	"cmp"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/access"
	"earshot/internal/hub/ops/storage"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func tokensCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tokens",
		Short: "Make, list and revoke tokens for people, scripts and runners",
		Long: "Make, list and revoke tokens for people, scripts and runners.\n\n" +
			"These commands ask the running hub. With none, or with --database, they use the store directly.",
	}
	cmd.Example = "  earshot tokens create laptop --scope runner\n  earshot tokens list\n  earshot tokens revoke laptop"
	cmd.AddCommand(createTokenCommand(), listTokensCommand(), revokeTokenCommand())
	for _, sub := range cmd.Commands() {
		addDatabaseFlag(sub)
	}
	return cmd
}

func createTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create NAME --scope SCOPE",
		Short:   "Print a new token, which is shown this once",
		Example: "  earshot tokens create laptop --scope runner\n  earshot tokens create sam --scope read,send,approve",
		Args:    takes(1, 1),
	}
	scopes := cmd.Flags().StringSlice("scope", nil, "what it may do: one or more `scopes` of "+access.Join(access.Grantable, ", "))
	replace := cmd.Flags().Bool("replace", false, "revoke the token that has this name now")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		order := access.Order{Name: args[0], Scopes: []access.Scope{}, Replace: *replace}
		for _, scope := range *scopes {
			order.Scopes = append(order.Scopes, access.Scope(scope))
		}
		issued, err := onHubOrStore(cmd, "POST /tokens", order, func(tx *store.Tx) (access.Issued, error) { return access.Create(tx, order) })
		if err != nil {
			return err
		}
		say(cmd, "%s", issued.Value)
		return nil
	}
	return cmd
}

func listTokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tokens' names and scopes", Args: cobra.NoArgs}
	return showing(cmd, func([]string) ([]access.Token, error) {
		page, err := onHubOrStore(cmd, "GET /tokens", nil, func(tx *store.Tx) (page record.Page[access.Token], err error) {
			page.Items, err = access.List(tx)
			return page, err
		})
		return page.Items, err
	}, func(tokens []access.Token) {
		rows := [][]string{{"NAME", "SCOPES", "CREATED"}}
		for _, token := range tokens {
			scopes := access.Join(token.Scopes, ",")
			if token.Lapsed {
				scopes += " (refused: no longer under [people])"
			}
			rows = append(rows, []string{token.Name, scopes, token.Created.Local().Format(time.DateTime)})
		}
		table(cmd, rows)
	})
}

func revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token, and any runner's link that uses it",
		Args:  takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := onHubOrStore(cmd, "DELETE /tokens/{id}", nil, func(tx *store.Tx) (struct{}, error) {
				return struct{}{}, access.Revoke(tx, args[0])
			})
			if err != nil {
				return err
			}
			say(cmd, "Revoked %s.", args[0])
			return nil
		},
	}
}

func addDatabaseFlag(cmd *cobra.Command) {
	cmd.Flags().String("database", "", "a postgres:// `URL` (default $EARSHOT_DATABASE, or SQLite in the data folder)")
}

func database(cmd *cobra.Command) string {
	given, _ := cmd.Flags().GetString("database")
	return cmp.Or(given, os.Getenv("EARSHOT_DATABASE"))
}

// onHubOrStore asks the hub, unless a database is named or the data folder's
// own hub is not running.
func onHubOrStore[T any](cmd *cobra.Command, route string, body any, change func(*store.Tx) (T, error)) (result T, err error) {
	remote := os.Getenv("EARSHOT_URL") != ""
	if !cmd.Flags().Changed("database") && (remote || database(cmd) == "") {
		result, err = call[T](cmd, route, body)
		// With --data too, EARSHOT_URL may name the hub that is about to start there.
		if !errors.Is(err, client.ErrUnreachable) || remote && !cmd.Flags().Changed("data") {
			return result, err
		}
	}
	db, err := storage.Open(cmd.Context(), dataDir(cmd), database(cmd))
	if err != nil {
		return result, err
	}
	defer db.Close()
	return store.Write(cmd.Context(), db, change)
}
