package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

type answerArgs struct {
	jobArgs
	Question int                        `json:"question" doc:"The question's number."`
	Values   map[string]json.RawMessage `json:"values,omitempty" doc:"The fields of its form."`
	Decline  bool                       `json:"decline,omitempty"`
}

func (s *Set) answerJob(ctx context.Context, call *agent.Call, args answerArgs) (agent.Result, error) {
	if _, err := s.own(s.DB.Read(ctx), args.JobID); err != nil {
		return agent.Result{}, err
	}
	if len(call.Arguments) > jobs.MaxCommand {
		return agent.Result{}, record.Invalid("the answer is over the limit of %d bytes; shorten it", jobs.MaxCommand)
	}
	answer := link.JobAnswer{ID: args.JobID, Question: args.Question, Values: args.Values, Decline: args.Decline}
	if err := s.approveAnswer(ctx, call, answer); err != nil {
		return agent.Result{}, err
	}
	if err := s.Do(ctx, func(runner link.Runner) error { return runner.AnswerJob(ctx, answer) }); err != nil {
		return agent.Result{}, err
	}
	return call.Answer(ctx, "The job goes on; `wait` answers at its end.", func(tx *store.Tx) error {
		return jobs.Answered(tx, answer.ID, answer.Question)
	})
}

// approveAnswer holds back the answer of a Worker that has read outside content, as its runner does with its calls.
func (s *Set) approveAnswer(ctx context.Context, call *agent.Call, answer link.JobAnswer) error {
	if answer.Decline {
		return nil
	}
	values, _ := json.Marshal(answer.Values) // They were JSON.
	return call.NeedApproval(ctx, fmt.Sprintf("%s wants to answer question %d of %s with %s", s.Worker.ID, answer.Question, answer.ID, values))
}
