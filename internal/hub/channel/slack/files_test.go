package slack

import (
	"strings"
	"testing"

	"earshot/internal/hub/channel/slack/slacktest"
)

func TestFilesOfAMentionThatLeavesThemOut(t *testing.T) {
	r := newRig(t)
	log := r.slack.Upload("bäd build.log", []byte("FAIL"))
	// Of a file from another organization, an event has only the ID.
	m := r.slack.Say(slacktest.Message{Channel: "C1", User: "USAM", Text: mention + "why?", Files: []slacktest.File{log, {ID: log.ID}}})
	m.Type, m.Subtype, m.Files = "app_mention", "", nil
	r.deliver(m)
	uploads := r.hub.Events()[0].Uploads
	if len(uploads) != 2 || uploads[0].Name != log.Name {
		t.Fatalf("got %+v", uploads)
	}
	for _, upload := range uploads {
		if data, err := r.Download(t.Context(), upload); string(data) != "FAIL" {
			t.Errorf("%+v gives %q, %v", upload, data, err)
		}
	}
	r.slack.DenyFiles()
	for _, upload := range uploads {
		if _, err := r.Download(t.Context(), upload); err == nil || !strings.Contains(err.Error(), "files:read") {
			t.Errorf("without the scope, %+v gives %v", upload, err)
		}
	}
}

func TestOnlySlacksFileHostGetsTheToken(t *testing.T) {
	for address, want := range map[string]bool{
		"https://files.slack.com/files-pri/T1-F1/download/a.png": true,
		"http://files.slack.com/files-pri/T1-F1/a.png":           false,
		"https://files.slack.com.example/files-pri/T1-F1/a.png":  false,
		"https://files.slack.com@drive.example/files-pri/a":      false,
		"https://slack.com/files-pri/../api/auth.revoke":         false,
	} {
		if new(Channel).keepsFiles(address) != want {
			t.Errorf("%s: got %t", address, !want)
		}
	}
}
