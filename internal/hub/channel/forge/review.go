package forge

import (
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// Signed makes a model's words fit to post as one part of a review or an issue: marked as ours, and defused.
func Signed(id string, part int, text string) string {
	return strings.TrimSpace(Marker(id, part) + "\n\n" + Defuse(record.Storable(text)))
}

// HasMarker reports whether body is that part of what has this ID.
func HasMarker(body, id string, part int) bool {
	return strings.HasPrefix(strings.TrimSpace(body), Marker(id, part))
}

// LineBody is the body of a comment on lines. info names the block that holds its
// suggestion, such as "suggestion". Code that has to be defused is only shown, since
// a suggestion is committed byte for byte.
func LineBody(id string, part int, comment channel.LineComment, info string) string {
	if comment.Suggestion == nil {
		return Signed(id, part, comment.Text)
	}
	if command().MatchString(*comment.Suggestion) { // A mention in code is inert, but "/approve" would command a bot.
		info = ""
	}
	return Signed(id, part, channel.Closed(comment.Text)+"\n\n"+channel.Fenced(info, *comment.Suggestion))
}
