package app

import (
	"context"
	"os"

	"earshot/internal/datadir"
	"earshot/internal/hub/runners"
	"earshot/internal/runner"
)

// Reexec does the work of a helper process, such as a job's supervisor, and
// exits, if that is what this process was started as. Call it first in main.
func Reexec() { runner.Reexec() }

// Up starts a hub and a runner in one process. It is serving when this returns.
func Up(ctx context.Context, options Options) (*Hub, error) {
	return start(ctx, options, (*Hub).wireLocalRunner)
}

func (h *Hub) wireLocalRunner(ctx context.Context) error {
	options := h.forRunner(h.resolver, h.URL)
	options.OwnHub = true
	local, err := runner.Open(options)
	if err != nil {
		return err
	}
	h.closers = append(h.closers, local.Close)
	h.reloader.runner = local
	_ = os.Remove(h.Data.Path(datadir.RunnerControl)) // A runner that was killed here may have left one.
	// The runner shares the data folder, and so the vault.
	h.console.Vault = h.resolver
	// With this it keeps its name and its Workers if it later runs apart from the hub.
	identity, err := h.Data.RunnerIdentity()
	if err != nil {
		return err
	}
	connection, err := h.runners.Admit(ctx, local, runners.Caller{Identity: identity})
	if err != nil {
		return err
	}
	h.tasks = append(h.tasks, connection.Serve)
	return nil
}
