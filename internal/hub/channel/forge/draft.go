package forge

import (
	"cmp"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// DraftText returns a draft's title and description, defused, for a host that takes limit characters.
func DraftText(draft channel.Draft, limit int) (title, body string) {
	title = Defuse(record.Line(cmp.Or(strings.TrimSpace(draft.Title), draft.Branch), 120))
	parts := channel.Split(Defuse(record.Storable(draft.Body)), limit-headroom)
	if len(parts) > 1 {
		return title, Defuse(parts[0]) + "\n\n(The rest did not fit.)"
	}
	return title, strings.Join(parts, "")
}
