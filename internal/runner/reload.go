package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/runner/workspace"
	"earshot/internal/sleep"
)

// hubTime is how long a reload waits for a hub to learn of it. One that is away learns when it is back.
const hubTime = 3 * time.Second

// A Reload is a configuration that a runner can take.
type Reload struct {
	// Notes say what a user would not expect of it.
	Notes []string

	runner  *Runner
	config  *config.Config
	sources []workspace.Source
}

// PlanReload checks the workspaces of a configuration, and changes nothing. One reload is made at a time.
func (r *Runner) PlanReload(c *config.Config) (Reload, error) {
	plan, flag, before := Reload{runner: r, config: c}, r.options.Workspace, r.workspaces.Sources()[0]
	// Adding a workspace must not take away the folder that Earshot was started in.
	if flag == "" && c.Workspace.Path == "" && r.startedIn != "" && len(c.Workspaces) > 0 {
		if _, taken := c.Workspaces[DefaultWorkspace]; !taken {
			flag = r.startedIn
		}
	}
	var err error
	if plan.sources, err = findSources(c, flag); err != nil {
		return plan, err
	}
	if now := plan.sources[0]; now.Path != before.Path {
		plan.Notes = append(plan.Notes, fmt.Sprintf("The default workspace is now %s.", now.Path))
	} else if flag != r.options.Workspace && now.Name == DefaultWorkspace {
		plan.Notes = append(plan.Notes, flag+" stays the default workspace until a restart; set path under [workspace] to keep it.")
	}
	return plan, nil
}

// Apply puts the configuration in force, and returns once the hub knows its workspaces.
func (plan Reload) Apply(ctx context.Context) {
	r, before := plan.runner, plan.runner.workspaces.Sources()
	// What must be hidden is, before any job can start in a new workspace.
	r.confiner.Guard(plan.config, pathsOf(plan.sources))
	r.workspaces.Arrange(workspace.Layout{Sources: plan.sources, Hidden: r.confiner.Hidden()})
	r.config.Replace(plan.config)
	for _, source := range plan.sources {
		if !slices.Contains(pathsOf(before), source.Path) {
			r.tasks.Go(func() { r.workspaces.Keys(source.Path).Learn(r.life) })
		}
	}
	if plan.sources[0].Name != DefaultWorkspace || plan.config.Workspace.Path != "" {
		r.startedIn = "" // The file has taken over.
	}
	r.noteUse()
	edition := r.editions.own.Add(1)
	r.jobs.Touch()
	ctx, cancel := context.WithTimeout(ctx, hubTime)
	defer cancel()
	for r.editions.hubs.Load() < edition && sleep.For(ctx, 10*time.Millisecond) {
	}
}

func pathsOf(sources []workspace.Source) (paths []string) {
	for _, source := range sources {
		paths = append(paths, source.Path)
	}
	return paths
}

// editions counts the reloads: the runner's own, and those that its hub has heard of.
type editions struct{ own, hubs atomic.Int64 }

// state is what [Runner.Watch] reports. A hub asks for the next only once it has taken in the last.
func (r *Runner) state(since string) (link.State, <-chan struct{}, error) {
	state, changed, err := r.held.state(r.calls.States)
	state.Edition = r.editions.own.Load()
	if state.Edition == 0 {
		return state, changed, err
	}
	mark := fmt.Sprint("/", state.Edition)
	if strings.HasSuffix(since, mark) {
		r.editions.hubs.Store(state.Edition)
	}
	state.Version += mark
	return state, changed, err
}
