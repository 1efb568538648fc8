package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

type delegateArgs struct {
	Tasks partTasks `json:"tasks"`
}

type partTask struct {
	Task      string `json:"task,omitempty"`
	Profile   string `json:"profile,omitempty" doc:"The default is yours."`
	Workspace string `json:"workspace,omitempty" doc:"The default is yours."`
	From      string `json:"from,omitempty" doc:"A branch, pull request (#12), wkr_ ID or thr_ ID. The default is your work so far."`
	Worker    string `json:"worker,omitempty" doc:"A part that you have, in place of a new one."`
	Stop      bool   `json:"stop,omitempty" doc:"Stops that part."`
}

type partTasks []partTask

// UnmarshalJSON also takes a plain string for a task, and one task for a list.
func (tasks *partTasks) UnmarshalJSON(data []byte) error {
	items := []json.RawMessage{data}
	if data[0] == '[' {
		items = nil
		if err := json.Unmarshal(data, &items); err != nil {
			return err
		}
	}
	*tasks = make(partTasks, len(items))
	for i, item := range items {
		task := &(*tasks)[i]
		if json.Unmarshal(item, &task.Task) == nil {
			continue
		}
		if err := json.Unmarshal(item, task); err != nil {
			return err
		}
	}
	return nil
}

// delegate carries out all tasks or none.
func (s *Set) delegate(ctx context.Context, call *agent.Call, args delegateArgs) (agent.Result, error) {
	if len(args.Tasks) == 0 || len(args.Tasks) > crew.MaxStarts {
		return agent.Result{}, record.Invalid("give 1 to %d tasks, not %d", crew.MaxStarts, len(args.Tasks))
	}
	orders := make([]crew.Order, len(args.Tasks))
	var fresh int
	var heirs []*crew.Order
	for i, task := range args.Tasks {
		var err error
		if orders[i], err = s.orderFor(ctx, task); err != nil {
			return agent.Result{}, fmt.Errorf("nothing was delegated; task %d: %w", i+1, err)
		}
		if task.Worker == "" {
			fresh++
		}
		if orders[i].Workspace == s.place() && orders[i].From == (crew.From{}) {
			heirs = append(heirs, &orders[i])
		}
	}
	if r := s.DB.Read(ctx); fresh > 0 {
		if err := cmp.Or(s.checkAgreed(r), crew.CheckRoom(r, s.Worker, fresh)); err != nil {
			return agent.Result{}, err
		}
	}
	start, err := s.handOn(ctx, call, heirs)
	if err != nil {
		return agent.Result{}, err
	}
	return call.Commit(ctx, func(tx *store.Tx) (result agent.Result, _ error) {
		for i, task := range args.Tasks {
			line, err := s.carryOut(tx, task, orders[i])
			if err != nil {
				return result, fmt.Errorf("nothing was delegated; task %d: %w", i+1, err)
			}
			result.Text += line + "\n"
		}
		awaited, err := crew.AwaitedParts(tx, s.Worker.ID)
		if result.Text += start; len(awaited) > 0 {
			result.Text += "Do any work of your own, then `wait`: you are woken when all have reported, or when one needs you."
		}
		return result, err
	})
}

func (s *Set) carryOut(tx *store.Tx, task partTask, order crew.Order) (string, error) {
	if task.Worker == "" {
		part, err := crew.Delegate(tx, s.Worker, order)
		return fmt.Sprintf("Started %s in %s: %s", part.ID, part.Workspace, record.Line(task.Task, 60)), err
	}
	part, err := crew.PartOf(tx, s.Worker, record.Storable(task.Worker))
	if err != nil {
		return "", err
	}
	if task.Stop {
		return "Stopped " + part.ID + ".", crew.Dismiss(tx, part)
	}
	return "Sent to " + part.ID + ".", crew.Instruct(tx, s.Worker, part, record.Storable(task.Task))
}

// orderFor checks a task. The order is zero if it is for a part that exists.
func (s *Set) orderFor(ctx context.Context, task partTask) (order crew.Order, err error) {
	switch {
	case task.Stop && task.Worker == "":
		return order, record.Invalid(`"stop" needs "worker"`)
	case !task.Stop && (strings.TrimSpace(task.Task) == "" || len(task.Task) > crew.MaxTask):
		return order, record.Invalid(`"task" must have 1 to %d bytes; name IDs and files instead of quoting`, crew.MaxTask)
	case task.Worker != "" && task.Profile+task.Workspace+task.From != "":
		return order, record.Invalid(`a part keeps its profile, workspace and code; with "worker", give only "task" or "stop"`)
	case task.Worker != "":
		return order, nil
	case s.Config.Now().Gate.Observing():
		return order, record.Forbidden("Earshot is only observing, so no Worker starts; do it yourself")
	}
	order = crew.Order{Task: record.Storable(task.Task), Workspace: s.place()}
	if order.Profile, err = s.profileFor(task.Profile); err != nil {
		return order, err
	}
	if task.Workspace != "" && task.Workspace != s.Worker.Workspace {
		place, err := runners.Pick(s.DB.Read(ctx), task.Workspace, "")
		if err != nil {
			return order, err
		}
		order.Workspace = place.String()
	}
	if from := strings.TrimSpace(task.From); from != "" && from != s.Worker.ID {
		order.From, err = s.find(ctx, from, order.Workspace)
	}
	return order, err
}

// profileFor refuses a profile that grants more than the Worker's own, or a task could be handed on just to get a key.
func (s *Set) profileFor(name string) (string, error) {
	cfg := s.Config.Now()
	if name == "" {
		return s.Worker.Profile, nil
	}
	allowed := s.profiles(cfg)
	if !slices.Contains(allowed, name) {
		return "", record.Invalid("there is no profile %q that has no more credentials and MCP servers than you; leave it out, or use one of: %s",
			record.Line(name, 40), strings.Join(allowed, ", "))
	}
	if _, named := cfg.Workers[name]; !named {
		return "", nil
	}
	return name, nil
}

func (s *Set) profiles(cfg *config.Config) []string {
	names := slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(cfg.Workers)), "default"))))
	return slices.DeleteFunc(names, func(name string) bool { return !s.Profile.Covers(cfg.Profile(name)) })
}

// handOn has parts start from the Worker's work so far, and returns what to tell it of that. With no work, they start as it did.
func (s *Set) handOn(ctx context.Context, call *agent.Call, heirs []*crew.Order) (told string, _ error) {
	if len(heirs) == 0 {
		return "", nil
	}
	message := crew.CommitMessage(s.Worker, "The work so far, from which its parts start.")
	branch, err := s.deliver(ctx, link.DeliverRequest{Fence: call.Fence(), Message: message})
	if err != nil {
		return "", fmt.Errorf("nothing was delegated, because your work so far could not be handed on: %w", err)
	}
	if err := call.Write(ctx, func(tx *store.Tx) error { return crew.SetBranch(tx, s.Worker.ID, branch) }); err != nil {
		return "", err
	}
	from, err := crew.FromOf(s.DB.Read(ctx), s.Worker.ID)
	if len(branch.Commits) > 0 {
		from = crew.From{Worker: s.Worker.ID}
		told = "Those in your workspace start from your branch, on which your work so far is now committed. Its base: " + branch.Base + ".\n"
	} else if branch.Stat != "" {
		told = "They start without your changes, which build on the user's uncommitted ones and so are on no branch.\n"
	}
	for _, order := range heirs {
		order.From = from
	}
	return told, err
}
