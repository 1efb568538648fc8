package config

import (
	"fmt"
	"slices"
	"strings"
)

// Gate is the [gate] section.
type Gate struct {
	Mode  string     `toml:"mode"`
	Rules []GateRule `toml:"rules"`
}

// Observing reports whether Earshot only records what it would do.
func (g Gate) Observing() bool { return g.Mode == "observe" }

// A GateRule is one [[gate.rules]] entry. The first that matches an event decides.
type GateRule struct {
	Name string `toml:"name"`
	// Each of these is written as a pattern or a list of them. See [Patterns].
	Source   any `toml:"source"`
	Kind     any `toml:"kind"`
	Repo     any `toml:"repo"`
	Branch   any `toml:"branch"`
	Author   any `toml:"author"`
	Label    any `toml:"label"`
	Assignee any `toml:"assignee"`

	Action string `toml:"action"`
	// Task is the template for the action "start". It may name [TaskFields].
	Task      string `toml:"task"`
	Profile   string `toml:"profile"`
	Workspace string `toml:"workspace"`
	// DeliverTo is the place that gets the report.
	DeliverTo string `toml:"deliver_to"`
}

// TaskFields are what a rule's task may name as {{field}}.
var TaskFields = []string{
	"trigger", "thread", "source", "kind", "repo", "branch", "commit", "author", "url", "summary", "label", "assignee",
}

const maxTemplate = 8 << 10

func (g *Gate) Check(c *Checker) {
	c.oneOf("mode", g.Mode, "act", "observe")
	var names []string
	for i := range g.Rules {
		rule := &g.Rules[i]
		if rule.Name == "" {
			rule.Name = fmt.Sprintf("number %d", i+1)
		}
		problem := rule.problem(c.config)
		if slices.Contains(names, rule.Name) {
			problem = "has the name of an earlier one"
		}
		if names = append(names, rule.Name); problem != "" {
			c.Fail(fmt.Sprint("rules#", i+1), "has the rule %q, which %s", rule.Name, problem)
		}
		c.checkPlace(fmt.Sprint("rules.deliver_to#", i+1), &rule.DeliverTo)
	}
}

func (r GateRule) problem(config *Config) string {
	for _, condition := range []any{r.Source, r.Kind, r.Repo, r.Branch, r.Author, r.Label, r.Assignee} {
		if patterns := Patterns(condition); condition != nil && (len(patterns) == 0 || slices.Contains(patterns, "")) {
			return `has a condition that is neither a pattern, such as "main", nor a list of them`
		}
	}
	_, knownProfile := config.Workers[r.Profile]
	switch {
	case !slices.Contains([]string{"wake", "tell", "store", "start"}, r.Action):
		return "needs an action: wake, tell, store or start"
	case r.Action != "start" && r.Task+r.Profile+r.Workspace != "":
		return `has no use for task, profile or workspace unless its action is "start"`
	case r.Action != "start" && r.Action != "wake" && r.DeliverTo != "":
		return `has no use for deliver_to unless its action is "start" or "wake"`
	case r.Action == "start" && (strings.TrimSpace(r.Task) == "" || len(r.Task) > maxTemplate):
		return "needs a task of up to 8 KiB"
	case (r.Action == "start" || r.Action == "wake") && r.Kind == nil && r.Label == nil && r.Assignee == nil:
		return `would call a model for every label and edit; name a kind, such as "ci_failed", or "*" if that is meant`
	case r.Profile != "" && !knownProfile:
		return fmt.Sprintf("names the profile %q, but there is no [workers.%[1]s]", r.Profile)
	}
	for _, field := range strings.Split(r.Task, "{{")[1:] {
		if name, _, closed := strings.Cut(field, "}}"); !closed || !slices.Contains(TaskFields, name) {
			return "has a field in its task that is not one of: {{" + strings.Join(TaskFields, "}}, {{") + "}}"
		}
	}
	return ""
}

// Patterns returns a [GateRule]'s condition as a list, which is empty if it is not set.
func Patterns(condition any) (patterns []string) {
	switch condition := condition.(type) {
	case string:
		return []string{condition}
	case []any:
		for _, item := range condition {
			pattern, _ := item.(string)
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

// Matches reports whether a value fits a pattern, in which * stands for any
// text and all else for itself: logins such as "renovate[bot]" have brackets.
func Matches(pattern, value string) bool {
	parts := strings.Split(pattern, "*")
	rest, ok := strings.CutPrefix(value, parts[0])
	if !ok || len(parts) == 1 {
		return ok && rest == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}
