package confine

import (
	"context"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"

	"earshot/internal/runner/broker"
	"earshot/internal/runner/sandbox"
	"earshot/internal/runner/toolchain"
)

// A Request says what to run and what it may reach.
type Request struct {
	Argv []string
	// Env replaces variables of the toolchains and the broker.
	Env []string
	// Aliases gives variables the value of one of the broker's, by its name.
	Aliases map[string]string

	// Tree is writable, and Dir is where in it the command starts. InPlace says
	// that it is the user's own folder.
	Tree, Dir string
	InPlace   bool
	// Source is the user's folder that Tree is, or is a copy of.
	Source string
	// Private is a writable folder for HOME, TMPDIR and the caches.
	Private string
	// Readable, Hidden and Services are added to those that every command has.
	Readable, Hidden []string
	Services         map[string]string

	// Shared asks for a command in the machine of the Worker whose folder Private is.
	// Earlier is the shape of that machine, if there is one.
	Shared  bool
	Earlier *sandbox.Shape
	// Apart keeps a command that does not run in that machine from the machine's /tmp.
	Apart bool

	// Masks has files to hide, and the text to show in place of each.
	Masks map[string]string
	// Patient waits for the tools' first answers even if Argv names no such tool.
	Patient bool

	// Terms are those of the lease, and gain the tools' download hosts. With no
	// Holder there is no lease, and no network.
	broker.Terms
}

// Command returns the confined form of a request, and grants or renews its lease.
func (c *Confiner) Command(ctx context.Context, req Request) (sandbox.Command, error) {
	if c.sandbox == nil {
		return sandbox.Command{}, c.refusal
	}
	patience, cancel := c.awaitTools(ctx, req)
	defer cancel()
	env, err := c.tools.Env(patience, req.Private)
	if err != nil {
		return sandbox.Command{}, err
	}
	env = slices.DeleteFunc(env, func(pair string) bool {
		_, found := c.options.Secrets.Scrubber().String(pair)
		return len(found) > 0
	})
	tools := withEarlier(c.tools.Readable(patience), req.Earlier)
	policy := sandbox.Policy{
		Dir: req.Dir, Writable: []string{req.Tree, req.Private}, Private: req.Private, InPlace: req.InPlace,
		Readable: slices.Concat(tools, req.Readable), Hidden: slices.Concat(*c.hidden.Load(), req.Hidden),
	}
	policy.Masks = c.tools.Masks(policy.Readable, c.options.Secrets.Scrubber())
	maps.Copy(policy.Masks, req.Masks)
	policy.ClosedPorts = c.options.HubPorts
	if req.Holder != "" {
		cancel() // The indexes are never waited for here: the broker does that, if need be.
		req.Learning = !c.tools.Answered()
		c.addDownloads(patience, &req.Terms)
		variables, err := c.connect(ctx, req, &policy)
		if err != nil {
			return sandbox.Command{}, err
		}
		env = append(env, variables...)
	}
	job := toolchain.Job{Private: req.Private, Tree: req.Tree, Source: req.Source}
	if env, err = c.tools.Adapt(patience, job, env, c.options.Secrets.Scrubber()); err != nil {
		return sandbox.Command{}, err
	}
	if env = append(env, req.Env...); runtime.GOOS == "darwin" {
		if env, err = toolchain.ForMacOS(req.Private, env); err != nil {
			slog.Warn("a job lacks some of its tools' settings", "error", err)
		}
	}
	return c.wrap(req, policy, tools, lastWins(env))
}

// lastWins keeps the last value of each variable.
func lastWins(env []string) []string {
	pairs := map[string]string{}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		pairs[name] = pair
	}
	return slices.Sorted(maps.Values(pairs))
}
