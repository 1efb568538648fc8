package crew

import (
	"testing"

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
