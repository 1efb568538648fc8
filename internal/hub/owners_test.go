// Package hub_test holds the rule that each table has one owner.
package hub_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// owners has, for each package, the tables that it alone writes.
var owners = map[string]string{
	"store": "threads thread_keys past_heads triggers contents occurrences links worker_commits events settings leases " +
		"seal_keys seal_shares names trigger_counts",
	"mailbox":            "agents mailbox decisions",
	"agent":              "conversations steps calls shown outside_reads",
	"attach":             "attachments",
	"crew":               "workers follows pulls deliveries touches clashes",
	"intake":             "held_triggers",
	"jobs":               "jobs job_output",
	"runners":            "runners relay",
	"approvals":          "approvals",
	"outbox":             "outbox alerts",
	"schedule":           "schedules",
	"watch":              "subscriptions",
	"access":             "tokens people",
	"memory/earlier":     "failed_tests tackled_tests",
	"memory/notes":       "notes",
	"memory/search":      "search_docs search_text search_text_content search_vectors search_pgvectors search_state",
	"oversight/spend":    "spend spend_totals",
	"oversight/watchdog": "watches",
	"console":            "console_passes",
	"mcp":                "mcp_tasks",
}

// unnamedWrites are the files that write a table whose name is not in their text. A backup copies
// all tables, scrubbing takes a value out of each, and the index has two of its own for vectors.
var unnamedWrites = []string{"ops/backup/tables.go", "memory/forget/tables.go", "memory/search/indexer.go"}

// stateColumns has, for each package, the columns from which it alone works out a state.
var stateColumns = map[string]string{
	"mailbox":   `enabled|mid_turn|wake_seq|read_seq|waiting_for|not_before|strikes`,
	"crew":      `outcome|clone_asked|clone_gone|outside_told|end_told`,
	"jobs":      `dispatched|stopping|asking|awaited|ended IS`,
	"approvals": `undelivered|post_at`,
}

// exceptions are files with such a name in their SQL. Crew imports jobs, so jobs cannot
// ask it whether a Worker is at work; and a relayed call has an outcome of its own.
var exceptions = []string{"jobs/end.go outcome", "runners/relay.go outcome"}

func ownerOf(table string) string {
	for owner, tables := range owners {
		if slices.Contains(strings.Fields(tables), table) {
			return owner
		}
	}
	return ""
}

// eachSQL visits the string literals of the product's code that are SQL, or a part of some.
func eachSQL(t *testing.T, visit func(file, sql string)) {
	isSQL := regexp.MustCompile(`\b(SELECT|UPDATE|INSERT|DELETE|WHERE|AND|FROM|JOIN)\b`)
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || strings.HasSuffix(filepath.Dir(path), "test") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && isSQL.MatchString(literal.Value) {
				visit(strings.TrimPrefix(filepath.ToSlash(path), "../hub/"), literal.Value)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestEveryTableHasAnOwner(t *testing.T) {
	files, _ := filepath.Glob("store/migrations/*.sql")
	if len(files) == 0 {
		t.Fatal("there are no migrations")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`CREATE (?:VIRTUAL )?TABLE (\w+)`).FindAllStringSubmatch(string(text), -1) {
			if ownerOf(match[1]) == "" {
				t.Errorf("%s makes the table %s; add it to owners", file, match[1])
			}
		}
	}
}

func TestOnlyItsOwnerWritesATable(t *testing.T) {
	// The name is empty where code puts it together.
	write, written := regexp.MustCompile(`(DO )?\b(?:UPDATE|INSERT (?:OR \w+ )?INTO|DELETE FROM)\s+(\w*)`), map[string]bool{}
	eachSQL(t, func(file, sql string) {
		for _, match := range write.FindAllStringSubmatch(sql, -1) {
			table := match[2]
			written[table] = true
			allowed := ownerOf(table) == filepath.Dir(file) || table == "" && slices.Contains(unnamedWrites, file)
			if match[1] == "" && !allowed {
				t.Errorf("%s writes the table %q; call its owner, package %q, instead", file, table, ownerOf(table))
			}
		}
	})
	for _, table := range []string{"agents", "workers", "jobs", "threads"} {
		if !written[table] {
			t.Errorf("no write of %s was found, so this test no longer sees the code", table)
		}
	}
}

func TestOnlyItsOwnerWorksOutAState(t *testing.T) {
	prose := regexp.MustCompile(`\b(progress|problem|waiting_for|nudge|input) (NOT )?LIKE\b`)
	eachSQL(t, func(file, sql string) {
		if match := prose.FindString(sql); match != "" {
			t.Errorf("%s has %q; store a state in a column of its own", file, match)
		}
		for owner, columns := range stateColumns {
			column := regexp.MustCompile(`\b(` + columns + `)\b`).FindString(sql)
			if column != "" && filepath.Dir(file) != owner && !slices.Contains(exceptions, file+" "+column) {
				t.Errorf("%s reads the state column %q; ask package %s, or join with SQL that it exports", file, column, owner)
			}
		}
	})
}
