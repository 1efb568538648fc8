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

// Unmarked returns a body without its marker.
func Unmarked(body string) string {
	if !Marked(body) {
		return body
	}
	_, rest, _ := strings.Cut(body, "-->")
	return strings.TrimSpace(rest)
}

// Suggestible reports whether code can be posted as it stands. A mention in it is inert,
// but a line such as "/approve" would command a bot.
func Suggestible(code string) bool { return !command().MatchString(code) }

// LineBody is the body of a comment on lines. info names the block that holds its
// suggestion, such as "suggestion". Code that has to be defused is only shown, since
// a suggestion is committed byte for byte.
func LineBody(id string, part int, comment channel.LineComment, info string) string {
	if comment.Suggestion == nil {
		return Signed(id, part, comment.Text)
	}
	if !Suggestible(*comment.Suggestion) {
		info = ""
	}
	return Signed(id, part, channel.Closed(comment.Text)+"\n\n"+channel.Fenced(info, *comment.Suggestion))
}
