package watchdog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
)

const (
	// span is how many of a Worker's latest steps are looked at.
	span = 12
	// variety is the most different steps in a span that still count as a loop.
	variety = 4
	// errorRun is how many steps in a row must fail to count as a crash loop.
	errorRun = 8
)

// incidental is what differs between two rounds of the same loop: IDs, fresh
// idempotency keys, times and durations.
var incidental = regexp.MustCompile(`\b[a-z]{3}_[a-z2-7]{12}\b|"idempotency_key":\s*"[^"]*"|\d+[:.]\d+`)

// signOfTrouble says what looks wrong with a Worker's latest steps, or "".
func signOfTrouble(steps []window.Step) string {
	if len(steps) >= errorRun && !slices.ContainsFunc(steps[len(steps)-errorRun:], gotSomewhere) {
		return fmt.Sprintf("every call of its last %d steps failed", errorRun)
	}
	if len(steps) < span {
		return ""
	}
	distinct := map[string]bool{}
	for _, step := range steps {
		distinct[gist(step)] = true
	}
	if len(distinct) <= variety {
		return fmt.Sprintf("its last %d steps repeat the same calls with the same results", len(steps))
	}
	return ""
}

func gotSomewhere(step window.Step) bool {
	return len(step.Calls) == 0 || slices.ContainsFunc(step.Calls, func(call window.Call) bool { return !call.IsError })
}

func gist(step window.Step) string {
	parts := []string{step.Input}
	for _, call := range step.Calls {
		parts = append(parts, call.Request.Name, call.Request.Arguments, call.Result)
	}
	return incidental.ReplaceAllString(strings.Join(parts, "\n"), "")
}
