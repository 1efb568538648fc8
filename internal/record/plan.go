package record

import "strings"

// A Plan is a Worker's checklist.
type Plan []PlanStep

// A PlanStep is one line of a [Plan].
type PlanStep struct {
	Text string `json:"text"`
	Done bool   `json:"done"`
}

func (s PlanStep) String() string {
	if s.Done {
		return "[x] " + s.Text
	}
	return "[ ] " + s.Text
}

// String is the plan as a Markdown task list.
func (p Plan) String() string {
	var lines []string
	for _, step := range p {
		lines = append(lines, "- "+step.String())
	}
	return strings.Join(lines, "\n")
}

// An Agreement says where a Worker stands that was told to plan first. It is empty for any other.
type Agreement string

// The stages of an agreement.
const (
	PlanWanted   Agreement = "wanted"
	PlanProposed Agreement = "proposed"
	PlanAgreed   Agreement = "agreed"
)

// Awaited reports whether nothing may be delivered yet.
func (a Agreement) Awaited() bool { return a == PlanWanted || a == PlanProposed }
