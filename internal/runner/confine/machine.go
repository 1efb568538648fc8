package confine

import (
	"os"
	"path/filepath"
	"slices"

	"earshot/internal/runner/sandbox"
)

// wrap confines a command, for a Worker's machine or for a sandbox of its own.
func (c *Confiner) wrap(req Request, policy sandbox.Policy, tools, env []string) (sandbox.Command, error) {
	if policy.Shared = req.Shared; req.Shared || req.Apart {
		policy.Tmp = filepath.Join(req.Private, "tmp")
	}
	policy.Tools = tools
	command, err := c.sandbox.Wrap(policy, req.Argv, env)
	if command.Plan != nil {
		command.Plan.Shape.Basis = toolBasis()
	}
	return command, err
}

// withEarlier adds the toolchains that a machine has. After a restart the tools are
// asked anew, and one that has yet to answer, or has updated itself, is no reason to end a Worker's servers.
func withEarlier(tools []string, earlier *sandbox.Shape) []string {
	if earlier == nil || earlier.Basis != toolBasis() {
		return tools
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(tools, earlier.Tools))))
}

// toolBasis changes when the user chooses other toolchains.
func toolBasis() string { return os.ExpandEnv("$PATH|$HOME|$JAVA_HOME|$GOCACHE|$GOMODCACHE") }
