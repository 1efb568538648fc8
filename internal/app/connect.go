package app

import (
	"context"
	"errors"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/channel/connect"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

// What the commands that connect a channel were asked for, and how they talk.
type (
	Setup       = connect.Setup
	GitHubSetup = github.Setup
	SlackSetup  = slack.Setup
	Dialog      = connect.Dialog
)

// Connect carries out such a command, which needs no hub, and reports whether it changed the configuration.
func Connect(ctx context.Context, cfg *config.Config, data datadir.Dir, setup Setup, d Dialog) (changed bool, err error) {
	secrets, say := new(redact.Set), d.Say
	// A service may quote the key that it refuses.
	hide := func(text string) string {
		text, _ = secrets.Scrubber().String(text)
		return text
	}
	d.Say = func(format string, args ...any) { say("%s", hide(fmt.Sprintf(format, args...))) }
	changed, err = setup.Connect(ctx, d, Schema(), cfg, secret.NewResolver(string(data), secrets).Resolve)
	if err == nil || ctx.Err() != nil {
		return changed, ctx.Err()
	}
	return false, errors.New(hide(err.Error()))
}
