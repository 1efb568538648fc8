package app

import (
	"context"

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
	serve, err := h.runners.Connect(ctx, local)
	h.tasks = append(h.tasks, serve)
	return err
}
