package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/memory/forget"
)

func forgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forget ID",
		Short: "Erase a record and its copies, for good",
		Long: "Erase a record and its copies, for good: in the search index, in stored steps and in\n" +
			"the windows of running agents. A Worker that was started for it is stopped.",
		Example: "  earshot forget trg_k3d6f24kq3dw",
		Args:    takes(1, 1),
	}
	return showRoute(cmd, "DELETE /records/{id}", func(done forget.Erasure) {
		say(cmd, "Forgot %s. Records erased: %d. Steps erased: %d.", done.ID, done.Records, done.Steps)
		if len(done.Related) > 0 {
			say(cmd, "These were kept, and may repeat it in their own words: %s", strings.Join(done.Related, " "))
		}
	})
}

func secretsScrubCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scrub",
		Short: "Take a leaked value out of everything that is stored",
		Long: "Take a leaked value out of everything that the running hub has stored.\n" +
			"The value is read from a hidden prompt or standard input.",
		Example: "  earshot secrets scrub\n  earshot secrets scrub < leaked.pem",
		Args:    takesNone("give no argument, and type or pipe the value: an argument stays in the shell's history and shows in ps"),
	}
	return showing(cmd, func([]string) (forget.Scrubbing, error) {
		// The value is not asked for in vain.
		hub, err := client.Find(dataDir(cmd))
		if err != nil {
			return forget.Scrubbing{}, err
		}
		value, err := readSecretValue(cmd, "the leaked secret")
		if err != nil {
			return forget.Scrubbing{}, fmt.Errorf("read the value: %w", err)
		}
		return client.Post[forget.Scrubbing](cmd.Context(), hub, "/secrets/scrub", api.Leak{Value: value})
	}, func(done forget.Scrubbing) {
		if done.Rows == 0 {
			say(cmd, "The value is not stored anywhere.")
			return
		}
		say(cmd, "Rows scrubbed: %d. Rotate the key all the same: a model provider or a channel may have seen it.", done.Rows)
	})
}
