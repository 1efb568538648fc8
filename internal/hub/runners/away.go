package runners

import "fmt"

// IsAway is SQL that holds if the runner that a column names is not connected.
// An empty name stands for any runner.
func IsAway(column string) string {
	return `NOT EXISTS (SELECT 1 FROM runners r WHERE ` + column + ` IN ('', r.name) AND ` + isConnected + `)`
}

// IsLongAway is [IsAway] after ten seconds, so that a link that is merely dialled again bothers nobody.
func IsLongAway(column string) string {
	return IsAway(column) + ` AND NOT EXISTS (SELECT 1 FROM runners r WHERE r.name = ` + column + ` AND r.seen > now_ms() - 10000)`
}

// Awaited says that something waits for a runner, or for any if there is no name.
func Awaited(name string) string {
	if name == "" {
		return "waiting for a runner to connect"
	}
	return fmt.Sprintf("waiting for the runner %q, which is away", name)
}
