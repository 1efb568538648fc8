package upgrade

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"earshot/e2e/rig"
	"earshot/internal/redact"
	"earshot/internal/testenv"
)

// keep returns the files that are worth committing. Clones are left out, as they
// hold git folders and point at a workspace that will be gone.
func keep(t *testing.T, w *rig.World, spooled string) map[string]string {
	scrubDatabase(t, filepath.Join(w.Data, "earshot.db"), filepath.Dir(w.Data))
	checkHarmless(t, map[string]string{"compressed rows": string(w.Unpacked())}, w.Token, w.ModelKey)
	files := map[string]string{}
	for _, pattern := range []string{"earshot.db", "vault.json", "vault.key", "runner/id", "runner/spool/released/*", "runner/spool/jobs/" + spooled + "/*"} {
		paths, _ := filepath.Glob(filepath.Join(w.Data, pattern))
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				data, err := os.ReadFile(path)
				must(t, err)
				files["data"+strings.TrimPrefix(path, w.Data)] = string(data)
			}
		}
	}
	return files
}

// scrubDatabase renames the folder that the recording was made in, and leaves
// one file with no free pages.
func scrubDatabase(t *testing.T, path, root string) {
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer db.Close()
	var columns string
	must(t, db.QueryRow(`SELECT group_concat(t.name || '.' || c.name, ' ') FROM pragma_table_list t, pragma_table_info(t.name) c
		WHERE t.schema = 'main' AND t.type = 'table' AND t.name NOT LIKE 'sqlite%' AND c.type = 'TEXT'`).Scan(&columns))
	for name := range strings.FieldsSeq(columns) {
		table, column, _ := strings.Cut(name, ".")
		_, err := db.Exec(fmt.Sprintf(`UPDATE %q SET %[2]q = replace(%[2]q, $1, '/example') WHERE instr(%[2]q, $1)`, table, column), root)
		must(t, err)
	}
	_, err = db.Exec(`VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`)
	must(t, err)
}

func checkHarmless(t *testing.T, files map[string]string, secrets ...string) {
	host, _ := os.Hostname()
	for name, content := range files {
		for _, private := range append(secrets, os.TempDir()+"/", testenv.Root(), strconv.Quote(host), "whsec_") {
			if at := strings.Index(content, private); at >= 0 {
				t.Fatalf("%s holds a path, a name or a key of this run: %q", name, content[max(at-80, 0):at+len(private)])
			}
		}
		if _, found := new(redact.Set).Scrubber().String(content); len(found) > 0 && name != "data/vault.key" {
			t.Fatalf("%s holds what looks like a key: %v", name, found)
		}
	}
}
