package backup

import (
	"slices"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
)

// sealRow seals what an earlier release left in clear, in a store that no hub has
// upgraded yet. The key is the draft's own, and goes with it.
func (t table) sealRow(draft *store.Tx, values []any) (err error) {
	if !t.toBackup {
		return nil
	}
	place := func(name string) *any {
		return &values[slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })]
	}
	text := func(name string) string {
		value, _ := (*place(name)).(string)
		return value
	}
	switch t.name {
	case quote("jobs"):
		v := jobs.Verbatim{Spec: text("spec"), Fingerprint: text("fingerprint"), CallbackURL: text("callback_url")}
		err = v.Seal(draft, text("command"))
		*place("spec"), *place("fingerprint"), *place("callback_url") = v.Spec, v.Fingerprint, v.CallbackURL
		*place("command") = draft.Redact(text("command"))
	case quote("steps"):
		*place("answer"), err = draft.SealJSON(text("answer"))
	}
	return err
}
