package digest

import (
	"strings"
	"testing"
)

func TestPayload(t *testing.T) {
	long := strings.Repeat("word ", 100)
	payload := `{"id":9007199254740993,"events_url":"x","none":null,"issue":{"body":"` + long + `","labels":[{"name":"bug"}]}}`
	if got, _ := Payload([]byte(payload), true); got != "id: 9007199254740993\nissue.labels.0.name: bug\nissue.body: "+long+"\n" {
		t.Errorf("with words: %q", got)
	}
	if got, _ := Payload([]byte(payload), false); strings.Contains(got, long) || !strings.Contains(got, "issue.body: word word") {
		t.Errorf("without words: %q", got)
	}
	for _, other := range []string{"a log", "[1]", "{}\n{}"} {
		if _, ok := Payload([]byte(other), true); ok {
			t.Errorf("%q was taken for a payload", other)
		}
	}
}
