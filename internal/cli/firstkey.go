package cli

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/secret"
)

// askForKey offers to store a model key, if there is none. The key comes before
// any question, so that it is never pasted where it would be shown.
func askForKey(cmd *cobra.Command, options app.Options) error {
	slots := app.MissingKey(cmd.Context(), options)
	if len(slots) == 0 {
		return nil
	}
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = slot.Name
	}
	say(cmd, "Earshot needs a key for a model (%s).", strings.Join(names, ", "))
	say(cmd, "Paste one to keep it in the encrypted vault, or press Enter to skip.")
	key, err := readSecretValue(cmd, "the key")
	if cmd.Context().Err() != nil {
		return cmd.Context().Err()
	}
	if err != nil || key == "" {
		return err
	}
	chosen := slices.Index(names, secret.SuggestPreset("", key))
	if len(slots) == 1 {
		chosen = 0
	}
	// Several providers' keys look alike, and a key must not go to the wrong one.
	for chosen < 0 {
		var menu []string
		for i, name := range names {
			menu = append(menu, fmt.Sprintf("%d %s", i+1, name))
		}
		answer, err := ask(cmd.Context(), cmd, "Whose key is it? "+strings.Join(menu, ", ")+", or Enter to drop it: ")
		if err != nil || answer == "" {
			return err
		}
		if chosen = slices.Index(names, answer); chosen < 0 {
			if number, _ := strconv.Atoi(answer); number >= 1 && number <= len(names) {
				chosen = number - 1
			}
		}
	}
	if err := openVault(cmd).Set(slots[chosen].KeyVariable, key); err != nil {
		return err
	}
	say(cmd, "Stored as %s.\n", slots[chosen].KeyVariable)
	return nil
}

// ask reads one lower-case answer from a terminal. The end of input is an empty one.
func ask(ctx context.Context, cmd *cobra.Command, question string) (string, error) {
	fmt.Fprint(cmd.OutOrStdout(), question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line, nil
	case <-ctx.Done():
		say(cmd, "")
		return "", ctx.Err()
	}
}
