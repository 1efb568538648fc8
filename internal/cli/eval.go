package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"earshot/internal/app"
	"earshot/internal/client"
	"earshot/internal/config"
	"earshot/internal/hub/api"
	"earshot/internal/hub/ops/eval"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/redact"
)

func evalCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "eval MODEL MODEL...",
		Short: "Replay events through several Router models, with no effects, and compare them",
		Example: "  earshot eval anthropic/claude-sonnet-5-6 deepseek/deepseek-flash\n" +
			"  earshot eval --export > events.jsonl\n  earshot eval --events events.jsonl local/large local/small",
	}
	file := cmd.Flags().String("events", "", "replay this `file` instead of the hub's latest events")
	last := cmd.Flags().Int("last", 100, "how many of the hub's latest events to take")
	export := cmd.Flags().Bool("export", false, "print the events, one to a line, and call no model")
	addDatabaseFlag(cmd)
	loadConfig, show := configFlag(cmd), jsonFlag(cmd)
	cmd.Args = func(cmd *cobra.Command, models []string) error {
		if len(models) < 2 && !*export {
			return errors.New("name two or more models to compare, each as PROVIDER/NAME")
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, models []string) error {
		events, err := eventsToReplay(cmd, *file, *last)
		if err != nil {
			return err
		}
		if *export {
			return store.ForEach(events, func(event eval.Event) error { return json.NewEncoder(cmd.OutOrStdout()).Encode(event) })
		}
		options := app.Options{Data: dataDir(cmd), Secrets: new(redact.Set)}
		if options.Config, err = loadConfig(); err != nil {
			return err
		}
		report, err := replayAll(cmd, options, models, events)
		if err != nil {
			return err
		}
		return show(report, func() { printComparison(cmd, report) })
	}
	return cmd
}

func eventsToReplay(cmd *cobra.Command, path string, last int) ([]eval.Event, error) {
	if path == "" {
		hub, err := client.Find(dataDir(cmd))
		if err != nil {
			return nil, fmt.Errorf("%w; or name a file with --events", err)
		}
		stored, err := client.Get[api.EvalEvents](cmd.Context(), hub, fmt.Sprint("/eval/events?last=", last))
		return stored.Items, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	events, err := eval.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return events, nil
}

func replayAll(cmd *cobra.Command, options app.Options, models []string, events []eval.Event) (eval.Report, error) {
	total := len(eval.Waking(events))
	if total == 0 {
		return eval.Report{}, errors.New("none of the events needs a decision; use Earshot for a while first, or raise --last")
	}
	logTo(io.Discard, options.Secrets)
	var runs []eval.Run
	for _, name := range models {
		done := 0
		run, err := app.Replay(cmd.Context(), options, realLedger(cmd, options.Config), name, events, func() {
			if done++; done%10 == 0 || done == total {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s: %d of %d\n", record.Printable(name), done, total)
			}
		})
		if err != nil {
			return eval.Report{}, fmt.Errorf("%s: %w", name, err)
		}
		runs = append(runs, run)
	}
	return eval.Compare(events, runs), nil
}

// realLedger is that of the running hub, under its caps, or else that of the store, under those of cfg.
func realLedger(cmd *cobra.Command, cfg *config.Config) app.Ledger {
	meter := pause.Meter(nil, config.NewLive(cfg))
	return func(ctx context.Context, made spend.EvalCall) error {
		// A call that Ctrl-C cut short is counted too.
		lasting := *cmd
		lasting.SetContext(ctx)
		_, err := onHubOrStore(&lasting, "POST /eval/calls", made, func(tx *store.Tx) (struct{}, error) {
			return struct{}{}, meter.Eval(tx, made)
		})
		return err
	}
}

func printComparison(cmd *cobra.Command, report eval.Report) {
	say(cmd, "The models agree on %d of %d events (%d%%).\n", report.Agreed, report.Events, 100*report.Agreed/report.Events)
	scores, sides := [][]string{{"model", "as the first", "calls", "median", "95th", "cost"}}, [][]string{{"event"}}
	for _, s := range report.Models {
		cost := fmt.Sprintf("$%.4f", s.Cost)
		if !s.Priced {
			cost = fmt.Sprintf("%d tokens, price not known", s.Tokens)
		}
		median, slow := fmt.Sprint(s.MedianMS, " ms"), fmt.Sprint(s.SlowMS, " ms")
		scores = append(scores, []string{s.Model, fmt.Sprint(s.AsFirst), fmt.Sprint(s.Calls), median, slow, cost})
		sides[0] = append(sides[0], s.Model)
	}
	table(cmd, scores)
	for _, d := range report.Disagreements {
		row := []string{d.Event.ID + " " + record.Line(cmp.Or(d.Event.Summary, d.Event.Text), 40)}
		for _, outcome := range d.Outcomes {
			row = append(row, record.Line(outcome.Action+" "+outcome.Detail, 40))
		}
		sides = append(sides, row)
	}
	if len(sides) > 1 {
		say(cmd, "\nWhere they differ (--json has the whole texts):")
		table(cmd, sides)
	}
}
