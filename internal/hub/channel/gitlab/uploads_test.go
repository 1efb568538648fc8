package gitlab

import (
	"strings"
	"testing"
)

func TestUploadsAreAskedOfTheProjectsAPI(t *testing.T) {
	s, folder := newScene(t), "/uploads/"+strings.Repeat("ab", 16)
	events := s.deliver("issue", "sam", object{"object_attributes": object{"iid": 3, "action": "open", "title": "Cut off",
		"description": "![a](" + folder + "/a.png) and ![b](https://elsewhere.example/g/p" + folder + "/bä.png){width=5}"}})
	var got []string
	for _, upload := range events[0].Uploads {
		data, err := s.channel.Download(t.Context(), upload)
		if err != nil {
			t.Error(err)
		}
		got = append(got, string(data))
	}
	if strings.Join(got, ", ") != "the bytes of a.png, the bytes of bä.png" {
		t.Errorf("got %q", got)
	}
}
