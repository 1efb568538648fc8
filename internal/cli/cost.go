package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"earshot/internal/hub/api"
	"earshot/internal/hub/oversight/spend"
)

var costGroups = map[string]func(spend.Row) string{
	"day":   func(r spend.Row) string { return r.Day },
	"agent": func(r spend.Row) string { return r.Agent },
	"model": func(r spend.Row) string { return r.Model },
}

func costCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cost",
		Short:   "Show what the models have cost, and how far the caps are",
		Example: "  earshot cost\n  earshot cost --by agent --days 1",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().Int("days", 30, "how many days to count, today included")
	by := cmd.Flags().String("by", "day", "add up by day, agent or model")
	return showing(cmd, func([]string) (api.Cost, error) {
		if costGroups[*by] == nil {
			return api.Cost{}, fmt.Errorf("--by is %q; use day, agent or model", *by)
		}
		return call[api.Cost](cmd, "GET /cost?days={days}", nil)
	}, func(cost api.Cost) {
		if len(cost.Items) == 0 {
			say(cmd, "No model has been called in that time.")
		} else {
			table(cmd, costRows(*by, cost.Items))
		}
		say(cmd, "")
		for _, c := range slices.Backward(cost.Caps) {
			period, unpriced := "In all", ""
			if c.Name == "day" {
				period = "Today"
			}
			if c.Tokens > 0 {
				unpriced = fmt.Sprintf(", and %d of %d tokens with no known price", c.Tokens, c.TokensLimit)
			}
			say(cmd, "%s: $%.2f of the $%.2f cap%s", period, c.Cost, c.CostLimit, unpriced)
		}
	})
}

func costRows(by string, items []spend.Row) [][]string {
	var names []string
	sums, ofParts := map[string]spend.Row{}, map[string]spend.Row{}
	var all spend.Row
	for _, item := range items {
		name := costGroups[by](item)
		if _, seen := sums[name]; !seen {
			names = append(names, name)
		}
		sums[name], all = sums[name].Plus(item), all.Plus(item)
		if by == "agent" && item.PartOf != "" {
			ofParts[item.PartOf] = ofParts[item.PartOf].Plus(item)
		}
	}
	row := func(name string, sum spend.Row) []string {
		cost := fmt.Sprintf("$%.4f", sum.Cost)
		if sum.Unpriced > 0 {
			cost += fmt.Sprintf(" and %d calls with no known price", sum.Unpriced)
		}
		cached := fmt.Sprintf("%d%%", 100*sum.CacheRead/max(sum.Prompt, 1))
		return []string{name, fmt.Sprint(sum.Calls), fmt.Sprint(sum.Prompt), cached, fmt.Sprint(sum.Output), cost}
	}
	rows := [][]string{{strings.ToUpper(by), "CALLS", "TOKENS IN", "CACHED", "TOKENS OUT", "COST"}}
	for _, name := range names {
		rows = append(rows, row(name, sums[name]))
		if parts, has := ofParts[name]; has {
			rows = append(rows, row("  with its parts", sums[name].Plus(parts)))
		}
	}
	return append(rows, row("all", all))
}
