package crew

import (
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

func TestACommitMessageSaysNothingOfAPrivateConversation(t *testing.T) {
	w := record.Worker{ID: "wkr_one", Task: "Draft the memo\nfor Monday"}
	if got := CommitMessage(w, "Drafted."); got != "Draft the memo\n\nDrafted." {
		t.Errorf("a shared Worker's is %q", got)
	}
	w.PrivateTo = "sam"
	for _, report := range []string{"Drafted.", ""} {
		if got := CommitMessage(w, report); got != "Work of wkr_one" {
			t.Errorf("a private Worker's is %q", got)
		}
	}
}

func TestADeliveryReplacesTheOneBefore(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		f := hire(t, db)
		for _, branch := range []link.Branch{{Name: "earshot/x-next", Stat: "1 file changed"}, {Stat: "1 file changed"}, {}} {
			storetest.Write(t, db, func(tx *store.Tx) error { return SetBranch(tx, f.id, branch) })
			if w := f.worker(); w.Branch != branch.Name || w.HasChanges != (branch.Stat != "") {
				t.Errorf("after %+v it has %q, and changes: %v", branch, w.Branch, w.HasChanges)
			}
		}
	})
}
