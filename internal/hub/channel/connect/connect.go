// Package connect is what the commands that set up a channel have in common: a
// [Dialog] offers the service's people as trusted, and [Write] notes those chosen.
package connect

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
)

// A Setup is one run of such a command.
type Setup interface {
	// Connect tries the service, and reports whether it then changed the configuration's file.
	Connect(ctx context.Context, d Dialog, schema config.Schema, cfg *config.Config, resolve channel.Resolver) (changed bool, err error)
}

// A Dialog is how the command talks with its user.
type Dialog struct {
	// Say prints a line, and keeps it from driving the terminal.
	Say func(format string, args ...any)
	// Ask reads a line. It is nil if there is no terminal.
	Ask func(question string) (string, error)
	// Trust is the answer that a flag gives in advance.
	Trust []string
	// CheckOnly says to change nothing.
	CheckOnly bool
}

// Report shows the doubts and faults, and fails if there is a fault.
func (d Dialog) Report(found channel.Finding) error {
	for _, line := range slices.Concat(found.Faults, found.Doubts) {
		d.Say("- %s", line)
	}
	if len(found.Faults) > 0 {
		return errors.New("nothing was changed; mend the above, and run this again")
	}
	return nil
}

// Reference returns the one that a flag gives, or else the first of these variables that is set.
func Reference(given string, variables ...string) string {
	// In the configuration, a relative path would start at that file's folder.
	if path, ok := strings.CutPrefix(given, "file:"); ok && path != "" && !strings.HasPrefix(path, "~/") {
		if absolute, err := filepath.Abs(path); err == nil {
			return "file:" + absolute
		}
	}
	for _, name := range variables {
		if given == "" && os.Getenv(name) != "" {
			return "env:" + name
		}
	}
	return given
}

// Write makes those chosen count on a channel: under [people] if they have a name there, and else in its trusted list.
func Write(e *config.Editor, source string, chosen []Choice) {
	for _, choice := range chosen {
		if choice.As == "" {
			e.Add([]string{source}, "trusted", choice.Handle)
		} else {
			e.Set([]string{"people", choice.As}, source, choice.Handle)
		}
	}
}

// Confirm says what became of the configuration, which is given as it was.
func (d Dialog) Confirm(before *config.Config, changed bool, chosen []Choice) {
	if !changed {
		d.Say("%s has it already.", before.Path)
		return
	}
	d.Say("Added it to %s.", before.Path)
	for _, choice := range chosen {
		switch person, joined := before.People[choice.As]; {
		case joined:
			d.Say("%s counts as %s, whose role is %s.", choice.Handle, choice.As, person.Role)
		case choice.As != "":
			d.Say("%s counts as %s, a new member under [people].", choice.Handle, choice.As)
		default:
			d.Say("%s counts.", choice.Handle)
		}
	}
}
