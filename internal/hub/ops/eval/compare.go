package eval

import (
	"slices"
	"time"
)

// A Report compares the replays of one list of events.
type Report struct {
	// Events counts those that needed a decision, and Agreed those for which
	// every model chose the same actions.
	Events        int            `json:"events"`
	Agreed        int            `json:"agreed"`
	Models        []Score        `json:"models"`
	Disagreements []Disagreement `json:"disagreements"`
}

// A Score is one model's figures.
type Score struct {
	Model string `json:"model"`
	// AsFirst counts the events that it decided as the first model did.
	AsFirst  int     `json:"as_first"`
	Calls    int     `json:"calls"`
	MedianMS int64   `json:"latency_p50_ms"`
	SlowMS   int64   `json:"latency_p95_ms"`
	Cost     float64 `json:"cost"`
	// Priced is false if Cost is not known.
	Priced bool `json:"priced"`
	Tokens int  `json:"tokens"`
}

// A Disagreement is one event, and each model's outcome in the order of Models.
type Disagreement struct {
	Event    Event     `json:"event"`
	Outcomes []Outcome `json:"outcomes"`
}

// Waking returns the events that need a decision.
func Waking(events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Tell })
}

// Compare sums up runs of the same events, of which at least one is waking.
func Compare(events []Event, runs []Run) Report {
	events = Waking(events)
	report := Report{Events: len(events), Disagreements: []Disagreement{}}
	for _, run := range runs {
		report.Models = append(report.Models, score(run, runs[0]))
	}
	for i, event := range events {
		var outcomes []Outcome
		for _, run := range runs {
			outcomes = append(outcomes, run.Outcomes[i])
		}
		if slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Action != outcomes[0].Action }) {
			report.Disagreements = append(report.Disagreements, Disagreement{event, outcomes})
		}
	}
	report.Agreed = report.Events - len(report.Disagreements)
	return report
}

func score(run, first Run) Score {
	s := Score{
		Model: run.Model, Calls: run.Spent.Calls, Cost: run.Spent.Cost, Priced: run.Spent.Unpriced == 0,
		Tokens: run.Spent.Prompt + run.Spent.Output,
	}
	var latencies []time.Duration
	for i, outcome := range run.Outcomes {
		if latencies = append(latencies, outcome.Latency); outcome.Action == first.Outcomes[i].Action {
			s.AsFirst++
		}
	}
	slices.Sort(latencies)
	s.MedianMS, s.SlowMS = latencies[len(latencies)/2].Milliseconds(), latencies[len(latencies)*95/100].Milliseconds()
	return s
}
