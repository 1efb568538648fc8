package agent

import (
	"slices"
	"strings"

	"earshot/internal/hub/store"
)

// An Aside follows a result, and stays whole if that is cut. It is for what a
// conversation should be told once: its tool leaves out whatever [Call.Told] knows.
type Aside struct {
	Text string
	// Keys name what it tells of.
	Keys []string
}

// Told returns a test of whether an earlier aside in this conversation had a key.
func (c *Call) Told(r store.Reader) (func(key string) bool, error) {
	stored, err := store.Optional[string](r, `SELECT told FROM conversations WHERE id = $1`, c.holder.Conversation)
	told := strings.Fields(stored)
	return func(key string) bool { return slices.Contains(told, store.Fingerprint(key)) }, err
}

// tellAside returns what to add to a result.
func (c *Call) tellAside(tx *store.Tx) (string, error) {
	if len(c.Aside.Keys) == 0 {
		return "", nil
	}
	keys := ""
	for _, key := range c.Aside.Keys {
		keys += store.Fingerprint(key) + " "
	}
	return tx.Redact(c.Aside.Text), tx.Exec(`UPDATE conversations SET told = told || $2 WHERE id = $1`, c.holder.Conversation, keys)
}
