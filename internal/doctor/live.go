package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/model"
	"earshot/internal/secret"
)

// A Catalog names the models in force, and opens them.
type Catalog interface {
	Router(context.Context) (string, error)
	Worker(ctx context.Context, profile string) (string, error)
	Open(ctx context.Context, name string) (*model.Model, error)
}

// Live returns the catalog whose models are to be called.
type Live func(*config.Config, *secret.Resolver) (Catalog, error)

// check calls each model of the agents, side by side. A nil Live calls none.
func (l Live) check(ctx context.Context, cfg *config.Config, resolver *secret.Resolver, limit time.Duration) []Check {
	if l == nil {
		return nil
	}
	catalog, err := l(cfg, resolver)
	if err != nil {
		return nil // the check "model" has said why
	}
	names, users := modelsInUse(ctx, cfg, catalog)
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("no whole answer came within %s; check base_url and the network, or allow more with --timeout", limit))
	defer cancel()
	return sideBySide(names, func(name string) []Check {
		check := checkModel(ctx, cfg, catalog, name)
		check.Details = slices.Insert(check.Details, 0, "Used by: "+strings.Join(users[name], ", "))
		return []Check{check}
	})
}

// modelsInUse returns each model once, and the sections that use it.
func modelsInUse(ctx context.Context, cfg *config.Config, catalog Catalog) (names []string, users map[string][]string) {
	users = map[string][]string{}
	add := func(section, first string, fallbacks []string) {
		for i, name := range append([]string{first}, fallbacks...) {
			if i == 1 {
				section += " as a fall-back"
			}
			// A role that has no model has failed the check "model".
			if name != "" && users[name] == nil {
				names = append(names, name)
			}
			users[name] = append(users[name], section)
		}
	}
	name, _ := catalog.Router(ctx)
	add("[router]", name, cfg.Router.Fallback)
	name, _ = catalog.Worker(ctx, "")
	add("[worker]", name, cfg.Worker.Fallback)
	for _, profile := range slices.Sorted(maps.Keys(cfg.Workers)) {
		name, _ = catalog.Worker(ctx, profile)
		add("[workers."+profile+"]", name, cfg.Workers[profile].Fallback)
	}
	return names, users
}

func checkModel(ctx context.Context, cfg *config.Config, catalog Catalog, name string) Check {
	m, err := catalog.Open(ctx, name)
	if err != nil {
		return checked(name, "", err)
	}
	provider, _, _ := strings.Cut(name, "/")
	if runner := cfg.Providers[provider].Via; runner != "" {
		return checked(name, fmt.Sprintf("was not called: its key is on the runner %q, which only a running hub can reach", runner), nil).
			warn("Send the hub a message, and see `earshot status`. Or run this on the runner, with a configuration that has key in place of via.")
	}
	t := &trial{Model: m, Check: Check{Name: name, Status: OK}}
	t.converse(ctx)
	t.account()
	return t.Check
}

// A trial is one model's two calls, and what came of them.
type trial struct {
	Model *model.Model
	Check
	// used has the counts of each call that was answered or billed.
	used     []model.Usage
	answered int
}

var ping = model.Tool{
	Name: "ping", Description: "Checks the connection.",
	Schema: json.RawMessage(`{"type":"object","properties":{"count":{"type":"integer"}},"required":["count"]}`),
}

// padding lifts a prompt over the size from which it is cached. That is 1,024 tokens for most
// models, and 4,096 for Gemini and Claude Haiku 4.5. A line is about 12.
func padding(name string) string {
	lines := 110
	if name = strings.ToLower(name); strings.Contains(name, "gemini") || strings.Contains(name, "haiku") {
		lines = 380
	}
	return strings.Repeat("This line only makes the prompt long enough to be cached.\n", lines)
}

// converse has the model call a tool and take its result. Only that second call can
// show caching, and that the provider takes back the model's own turn.
func (t *trial) converse(ctx context.Context) {
	req := model.Request{
		System: padding(t.Name) + "You are testing a connection. Be brief.", Tools: []model.Tool{ping}, CacheKey: "doctor",
		Messages: []model.Message{{Role: model.User, Text: "Call the tool ping with count 1. When it has answered, say OK."}},
	}
	answer, err := t.call(ctx, req)
	calls := answer.Message.Calls
	const another = "Agents work only through tools. Choose a model that can call them, or switch that on in its server."
	switch {
	case err != nil:
		t.fail(err.Error(), adviceOn(err)...)
	case answer.Cut:
		t.fail("reached its output limit before it had called the tool", "Raise max_output_tokens for the model, or lower its effort.")
	case len(calls) == 0:
		t.fail("answers, but did not call the tool that it was asked to call", another)
	case calls[0].Name != ping.Name || json.Unmarshal([]byte(calls[0].Arguments), new(map[string]any)) != nil:
		t.fail("called a tool that it was not given, or with arguments that are no JSON object", another)
	}
	if t.Status == Failed {
		return
	}
	results := model.Message{Role: model.User}
	for _, call := range calls {
		results.Results = append(results.Results, model.ToolResult{CallID: call.ID, Text: "pong"})
	}
	req.Messages = append(req.Messages, answer.Message, results)
	if _, err := t.call(ctx, req); err != nil {
		t.fail("called the tool, but the call with its result failed: "+err.Error(), adviceOn(err)...)
		return
	}
	t.Summary = "calls tools, and takes their results"
}

func (t *trial) call(ctx context.Context, req model.Request) (model.Answer, error) {
	answer, err := t.Model.Complete(ctx, req)
	if err == nil {
		t.used, t.answered = append(t.used, answer.Usage), t.answered+1
	} else if failed, ok := errors.AsType[*model.Error](err); ok && failed.Usage != (model.Usage{}) {
		t.used = append(t.used, failed.Usage)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return answer, err
}

func (t *trial) fail(summary string, advice ...string) {
	t.Status, t.Summary, t.Advice = Failed, summary, advice
}

// adviceOn has a fix for the faults whose message names none.
func adviceOn(err error) []string {
	switch model.FaultOf(err) {
	case "", model.Setup:
		return nil
	case model.Outage:
		return []string{"Try again. If it stays, check base_url, the network, and that the server is up."}
	case model.Overflow:
		return []string{"Agents send longer prompts than this one. Give the model a larger context in its server."}
	}
	return []string{"Agents' calls would be refused too. Check format and the model's settings under [providers], or choose another model."}
}

// doubt adds advice, and leaves a failure one.
func (t *trial) doubt(advice string) {
	if t.Status != Failed {
		t.Check = t.warn(advice)
	}
}

// account reports caching, usage and price.
func (t *trial) account() {
	if len(t.used) == 0 {
		return
	}
	var sum model.Usage
	for _, u := range t.used {
		sum = sum.Plus(u)
	}
	usage := fmt.Sprintf("Usage: %d tokens in and %d out", sum.Prompt, sum.Output)
	if sum.Prompt == 0 {
		usage = "Usage: the provider gave no token counts"
		t.doubt("Costs and caps will rest on estimates. See whether the server can report usage in a stream.")
	}
	t.Details = append(t.Details, "Caching: "+t.caching(), usage, "Price: "+t.price(sum))
}

func (t *trial) caching() string {
	if t.answered < 2 {
		return "not tried, as that takes a second answer"
	}
	switch second := t.used[1]; {
	case second.Prompt == 0:
		return "cannot be seen without token counts"
	case second.CacheRead > 0:
		return fmt.Sprintf("works; %d of the second call's %d tokens came from the cache", second.CacheRead, second.Prompt)
	default:
		return fmt.Sprintf("not seen on a prompt of %d tokens; the provider may cache only longer ones, or later, or not say so", second.Prompt)
	}
}

func (t *trial) price(sum model.Usage) string {
	p, rates := t.Model.Price, ""
	if p != nil {
		rates = fmt.Sprintf("$%g in and $%g out per million tokens; ", p.Input, p.Output)
	}
	switch {
	case sum.USD > 0:
		return rates + fmt.Sprintf("this check cost $%.4f by the provider's own count", sum.USD)
	case p == nil:
		provider, id, _ := strings.Cut(t.Name, "/")
		t.doubt(fmt.Sprintf("Caps in dollars cannot count this model. Set price under [providers.%s.models.%q].", provider, id))
		return "unknown"
	case *p == model.Price{}:
		return "free"
	case sum.Prompt == 0:
		return rates + "what this check cost is unknown"
	}
	return rates + fmt.Sprintf("this check cost about $%.4f", p.Cost(sum))
}
