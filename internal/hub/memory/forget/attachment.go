package forget

import (
	"encoding/base64"
	"errors"
	"strings"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (s sweep) attachment(id string) (bool, error) {
	a, err := attach.Get(s.tx, id)
	if err == nil && record.TriggerPrefix.Names(a.RecordID) {
		err = s.uncopy(a)
	}
	if err != nil && !record.Refused(err) {
		return false, err
	}
	return attach.Forget(s.tx, id)
}

// uncopy takes a file out of its Trigger's body: a mail's has it as text, and a webhook's in base64.
func (s sweep) uncopy(a record.Attachment) error {
	t, err := store.Trigger(s.tx, a.RecordID)
	if err != nil || !t.Attached {
		return err
	}
	data, err := attach.Data(s.tx, a)
	if err != nil {
		return err
	}
	before, err := store.Body(s.tx, t)
	if err != nil {
		return err
	}
	body := without(string(before), base64.RawStdEncoding.EncodeToString(data))
	body = without(body, strings.TrimSpace(strings.ReplaceAll(record.Storable(string(data)), "\r\n", "\n")))
	if t.Shrunk != nil {
		// A digest may have any of the file's lines, in a form of its own.
		body = record.ShrunkNote(t.BodySize, *t.Shrunk) + "\n" + store.Gone
	}
	if body == string(before) {
		return nil
	}
	return errors.Join(store.RewriteBody(s.tx, t.ID, []byte(body)), s.eraseViews(t.ID))
}

// without erases each copy of a file from a text, which may have only the start of a long one.
func without(text, file string) string {
	const telling = 4 << 10
	if len(file) < minQuote {
		return text
	}
	var out strings.Builder
	for {
		start := strings.Index(text, file[:min(len(file), telling)])
		if start < 0 {
			return out.String() + text
		}
		end := start
		for end < len(text) && end-start < len(file) && text[end] == file[end-start] {
			end++
		}
		out.WriteString(text[:start] + store.Gone)
		text = text[end:]
	}
}
