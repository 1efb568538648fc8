package store

// CursorPrefix begins the key of each setting that a channel saves.
const CursorPrefix = "channel:"

// Setting returns a small stored value, such as a channel's cursor, or "".
func Setting(r Reader, key string) (string, error) {
	return Optional[string](r, `SELECT value FROM settings WHERE key = $1`, key)
}

// SaveSetting stores the value that [Setting] returns.
func SaveSetting(tx *Tx, key, value string) error {
	return tx.Exec(`INSERT INTO settings (key, value) VALUES ($1, $2)
		ON CONFLICT (key) DO UPDATE SET value = excluded.value`, key, value)
}
