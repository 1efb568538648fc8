package outbox

import (
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
)

// An AlertKind says what an [Alert] is about.
type AlertKind string

// What the owner is alerted to.
const (
	ReplyFailed AlertKind = "reply_failed"
	RotateKey   AlertKind = "rotate_key"
	Ignored     AlertKind = "ignored"
	Unhandled   AlertKind = "unhandled"
	NeedsSetup  AlertKind = "needs_setup"
	ChannelDown AlertKind = "channel_down"
	DiskFull    AlertKind = "disk_full"
)

// An Alert is a notice that needs the owner, until it is dismissed.
type Alert struct {
	record.Trigger
	About AlertKind `json:"about"`
}

// TellOwner raises an alert in the general conversation, once for each kind and
// key. Everyone reads that Thread, so the text names records by ID alone.
func TellOwner(tx *store.Tx, kind AlertKind, key, format string, args ...any) error {
	return raise(tx, kind, key, fmt.Sprintf(format, args...), true)
}

// raise is [TellOwner], with a say in whether the alert also goes to the place for alerts.
func raise(tx *store.Tx, kind AlertKind, key, text string, forward bool) error {
	once := alertKey(kind, key)
	if earlier, err := store.Occurred(tx, once); err != nil || earlier.TriggerID != "" {
		return err
	}
	chat, err := store.LocalThread(tx, store.ChatKey)
	if err != nil {
		return err
	}
	notice, err := Post(tx, Message{ThreadID: chat, Kind: record.KindNotice, Text: text})
	if err != nil {
		return err
	}
	if err := store.MarkOccurred(tx, once, store.Occurrence{TriggerID: notice.ID}); err != nil {
		return err
	}
	tx.Hint(Topic)
	return tx.Exec(`INSERT INTO alerts (trigger_id, kind, to_forward, created) VALUES ($1, $2, $3, now_ms())`, notice.ID, kind, forward)
}

func alertKey(kind AlertKind, key string) string {
	return store.Fingerprint("alert", string(kind), key)
}

// Resolve takes back an alert whose cause has passed, so that it can be raised
// again. It does nothing if there is none.
func Resolve(tx *store.Tx, kind AlertKind, key string) error {
	id, err := store.UnmarkOccurred(tx, alertKey(kind, key))
	if err != nil || id == "" {
		return err
	}
	return Dismiss(tx, id)
}

// RecentAlerts counts the open alerts of one kind that are under a day old.
func RecentAlerts(r store.Reader, kind AlertKind) (int, error) {
	return store.Value[int](r, `SELECT COUNT(*) FROM alerts WHERE NOT dismissed AND kind = $1 AND created > now_ms() - 86400000`, kind)
}

// TellOfLeaks tells the owner, once for each key, that it showed up in a record.
func TellOfLeaks(tx *store.Tx, where string, findings []redact.Finding) error {
	for _, found := range findings {
		if !found.Certain {
			continue
		}
		err := TellOwner(tx, RotateKey, found.Fingerprint,
			"A key showed up in %s: %s. It was redacted here, but it has been out in the open, so rotate it today.", where, found.Name)
		if err != nil {
			return err
		}
	}
	return nil
}

// Alerts returns the newest alerts that have not been dismissed.
func Alerts(r store.Reader, limit int) ([]Alert, error) {
	return store.All(r, func(row store.Row) (a Alert, err error) {
		a.Trigger, err = store.ScanTrigger(store.Prefixed(row, &a.About))
		return a, err
	}, `SELECT a.kind, `+store.TriggerColumns+` FROM alerts a JOIN triggers t ON t.id = a.trigger_id
		WHERE NOT a.dismissed AND NOT t.forgotten ORDER BY a.created DESC LIMIT $1`, limit)
}

// Dismiss takes an alert off the list.
func Dismiss(tx *store.Tx, id string) error {
	found, err := tx.Changed(`UPDATE alerts SET dismissed = TRUE WHERE trigger_id = $1`, id)
	if err == nil && !found {
		return record.NotFound(id)
	}
	return err
}
