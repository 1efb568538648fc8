package forge

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// A marker is a hidden first line. There, no open code block can make it
// visible, and a person who quotes the comment does not carry it along.
const markerStart = "<!-- earshot:"

// Marker returns the line that opens one part of a message.
func Marker(id string, part int) string {
	return fmt.Sprintf("%sv1 %s %d -->", markerStart, url.QueryEscape(id), part)
}

// Marked reports whether Earshot wrote a comment. With a personal token,
// nothing else tells its comments from the owner's.
func Marked(body string) bool {
	return strings.HasPrefix(strings.TrimSpace(body), markerStart)
}

// headroom is kept free in each part, for the marker and for defusing it again.
const headroom = 1000

// Reply posts a message in parts of at most limit characters. On a retry it
// asks for the bodies of our earlier comments, and posts only what is missing.
func Reply(message channel.Message, limit int, earlier func() ([]string, error), post func(body string) error) error {
	text := record.Storable(message.Text)
	if message.Approval != "" && !strings.Contains(text, "earshot approve") {
		text += fmt.Sprintf("\n\nAnswer with `earshot approve %[1]s` or `earshot deny %[1]s`.", message.Approval)
	}
	parts := channel.Split(Defuse(text), limit-headroom)
	if len(parts) == 0 {
		return channel.Permanent{Err: errors.New("the reply is empty")}
	}
	posted := map[string]bool{}
	if message.Retry {
		bodies, err := earlier()
		if err != nil {
			return err
		}
		for _, body := range bodies {
			first, _, _ := strings.Cut(body, "\n")
			posted[strings.TrimSpace(first)] = true
		}
	}
	for i, part := range parts {
		if marker := Marker(message.ID, i+1); !posted[marker] {
			// A cut can turn what was code into prose.
			if err := post(marker + "\n\n" + Defuse(part)); err != nil {
				return err
			}
		}
	}
	return nil
}
