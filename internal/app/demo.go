package app

import (
	"context"
	"errors"
	"path/filepath"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/runners"
	"earshot/internal/link"
	"earshot/internal/redact"
)

// Demo is [Up] on a free port, with its data under dir and nothing of the user's
// configuration. Where no sandbox works it does without one, as the only commands
// that the model runs are the demo's own.
func Demo(ctx context.Context, dir, workspace string, models agent.Models, secrets *redact.Set) (*Hub, error) {
	up := func(settings string) (*Hub, error) {
		cfg, err := config.Parse(filepath.Join(dir, "config.toml"), []byte(settings))
		if err != nil {
			return nil, err
		}
		return Up(ctx, Options{
			Config: cfg, Data: datadir.Dir(filepath.Join(dir, "data")), Listen: "127.0.0.1:0",
			Workspace: workspace, Models: models, Secrets: secrets,
		})
	}
	hub, err := up("")
	if err != nil {
		return nil, err
	}
	local, err := runners.Named(hub.db.Read(ctx), hub.Config.Runner.Name)
	if err == nil && local.Sandbox != link.NoSandbox {
		return hub, nil
	}
	if err = errors.Join(err, hub.Stop()); err != nil {
		return nil, err
	}
	return up(`sandbox = "off"`)
}
