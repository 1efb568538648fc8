package store

import (
	"errors"

	"earshot/internal/record"
)

// A Viewer is whose eyes a read is for: a person's name. They see shared
// records and those private to them. The zero Viewer sees shared ones only.
type Viewer string

// Sees reports whether the viewer may read a record that is private to someone,
// or to nobody.
func (v Viewer) Sees(privateTo string) bool { return privateTo == "" || privateTo == string(v) }

// tables says where each kind of ID lives. All have private_to and forgotten.
var tables = map[record.Prefix]string{
	record.TriggerPrefix:    "triggers",
	record.ThreadPrefix:     "threads",
	record.WorkerPrefix:     "workers",
	record.JobPrefix:        "jobs",
	record.NotePrefix:       "notes",
	record.StepPrefix:       "steps",
	record.CallPrefix:       "calls",
	record.AttachmentPrefix: "attachments",
	record.WatchPrefix:      "subscriptions",
}

// Check returns nil if id names a record that the viewer may read, and else a
// refusal: not found, or forgotten. Someone else's private record is not found.
func Check(r Reader, viewer Viewer, id string) error {
	for prefix, table := range tables {
		if !prefix.Names(id) || id != record.Storable(id) {
			continue
		}
		forgotten, err := Value[bool](r, `SELECT forgotten FROM `+table+` WHERE id = $1 AND private_to IN ('', $2)`, id, viewer)
		if err == nil && forgotten {
			return record.Forgotten(id)
		}
		return Found(id, err)
	}
	return record.NotFound(id)
}

// CheckKind is [Check] for an ID that must be of one kind.
func CheckKind(r Reader, viewer Viewer, kind record.Prefix, id string) error {
	if !kind.Names(id) {
		return record.NotFound(id)
	}
	return Check(r, viewer, id)
}

// Visible returns what get reads for an ID that passes [CheckKind].
func Visible[T any](r Reader, viewer Viewer, kind record.Prefix, id string, get func(Reader, string) (T, error)) (zero T, err error) {
	if err := CheckKind(r, viewer, kind, id); err != nil {
		return zero, err
	}
	return get(r, id)
}

// Found turns the [ErrNoRows] of a lookup into a refusal that names the ID.
func Found(id string, err error) error {
	if errors.Is(err, ErrNoRows) {
		return record.NotFound(id)
	}
	return err
}
