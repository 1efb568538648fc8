package cli

import (
	"github.com/spf13/cobra"

	"earshot/internal/hub/memory/search"
)

func printMeaning(cmd *cobra.Command, status search.MeaningStatus, documents int64) {
	switch status.Covers {
	case search.CoversAll:
		say(cmd, "Embedded with %s: %d of %d. It covers all records.", status.Embeddings, status.Embedded, documents)
	case search.CoversShown:
		say(cmd, "Embedded with %s: %d. It covers what agents on that provider were shown or wrote; "+
			"set embeddings under [search] for all records.", status.Embeddings, status.Embedded)
	default:
		say(cmd, "Search goes by words alone: embeddings under [search] is off, or no provider in use is known to offer any.")
	}
	if status.Held != "" {
		say(cmd, "Embedding waits: %s", status.Held)
	}
	if status.Problem != "" {
		say(cmd, "Embedding fails: %s", status.Problem)
	}
}
