package runner

import (
	"errors"
	"fmt"
	"net"
	"slices"

	"earshot/internal/link"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/sandbox"
)

// lodge puts a Worker's job in the Worker's machine, unless it gets real values:
// there, any other process could read its environment.
func (r *Runner) lodge(spec link.JobSpec, req *confine.Request) {
	switch {
	case spec.Worker == "":
	case len(r.options.Config.Jobs[spec.Name].Credentials) > 0:
		req.Apart = true
	default:
		req.Shared, req.Earlier = true, r.jobs.Shape(spec.Worker)
	}
}

// leaseHolders returns the holders that may have a process, in a job or in the background.
func (r *Runner) leaseHolders() []string { return append(r.liveHolders(), r.jobs.Residents()...) }

// busy reports whether a process of a Worker runs.
func (r *Runner) busy(worker string) bool {
	return slices.Contains(r.liveHolders(), worker) || r.jobs.Busy(worker)
}

var errNoMachines = errors.New("this runner's system cannot tell a Worker's servers from other programs; open the server's own port there")

// workerPorts returns the TCP ports on which a Worker's processes listen, in order.
func (r *Runner) workerPorts(worker string) ([]int, error) {
	if !sandbox.HasMachines() {
		return nil, errNoMachines
	}
	return r.jobs.Ports(worker)
}

// dialWorker connects to one of workerPorts, and to nothing else.
func (r *Runner) dialWorker(worker string, port int) (net.Conn, error) {
	if !sandbox.HasMachines() {
		return nil, errNoMachines
	}
	conn, err := r.jobs.Dial(worker, port)
	if err != nil {
		return nil, fmt.Errorf("port %d of %s: %w", port, worker, err)
	}
	return conn, nil
}
