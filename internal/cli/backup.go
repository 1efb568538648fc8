package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"earshot/internal/hub/ops/backup"
	"earshot/internal/hub/ops/storage"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the store to a file, while Earshot runs or not",
		Long: "Copy the store to a file, while Earshot runs or not. `earshot restore` reads it into SQLite or PostgreSQL.\n\n" +
			"The vault and its key, the configuration, and runners' clones are not in it.",
		Example: "  earshot backup earshot.backup",
		Args:    takes(1, 1),
	}
	addDatabaseFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		location, err := storage.Find(dataDir(cmd), database(cmd))
		if err != nil {
			return err
		}
		if _, err := os.Stat(location); database(cmd) == "" && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("there is no store in %s; name the hub's folder with --data, or its database with --database", dataDir(cmd))
		}
		rows, err := backup.Create(cmd.Context(), location, args[0])
		if err != nil {
			return err
		}
		say(cmd, "Copied %d rows to %s. The vault and its key are not in it.", rows, args[0])
		return nil
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty store from a backup",
		Example: "  earshot restore earshot.backup --database postgres://earshot@db.example.com/earshot",
		Args:    takes(1, 1),
	}
	addDatabaseFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		data := dataDir(cmd)
		if err := data.Make(); err != nil {
			return err
		}
		if database(cmd) == "" {
			unlock, err := data.Lock()
			if err != nil {
				return err
			}
			defer func() { _ = unlock() }()
		}
		db, err := storage.Open(cmd.Context(), data, database(cmd))
		if err != nil {
			return err
		}
		defer db.Close()
		rows, err := backup.Restore(cmd.Context(), args[0], db, string(data))
		if err != nil {
			return err
		}
		say(cmd, "Restored %d rows.", rows)
		return nil
	}
	return cmd
}
