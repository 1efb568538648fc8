package journal

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"earshot/internal/jsonfit"
	"earshot/internal/link"
	"earshot/internal/mcptasks"
)

// Limits on what a server asks in one call. Each question costs a model's turn.
const (
	questionLife    = 24 * time.Hour
	maxQuestions    = 50
	maxQuestionSize = 32 << 10
)

type question struct {
	// Print tells the same question again after a restart.
	Print    string          `json:"print"`
	Offset   int64           `json:"offset"`
	Required []string        `json:"required,omitempty"`
	Asked    time.Time       `json:"asked"`
	Answer   *link.JobAnswer `json:"answer,omitempty"`
}

// Ask puts a server's question in the output, and waits for [Call.Answer].
// Several at once are put one after another.
func (c *Call) Ask(ctx context.Context, key string, q mcptasks.Question) (mcptasks.Answer, error) {
	select {
	case c.asking <- struct{}{}:
		defer func() { <-c.asking }()
	case <-ctx.Done():
		return mcptasks.Answer{}, ctx.Err()
	}
	if err := c.update(func(r *Record) error { return c.put(r, key, q) }); err != nil {
		return mcptasks.Answer{}, err
	}
	for {
		if open := c.Record().Open; open != nil && open.Answer != nil {
			return response(*open.Answer, q.Schema), c.update(closeQuestion)
		}
		select {
		case <-c.answered:
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), ErrSuspended) {
				return mcptasks.Answer{}, ctx.Err()
			}
			return mcptasks.Answer{}, errors.Join(ctx.Err(), c.update(closeQuestion))
		}
	}
}

// ErrSuspended, as the cause of a context's end, leaves a question open for the next runner.
var ErrSuspended = errors.New("the runner is shutting down")

func (c *Call) put(r *Record, key string, q mcptasks.Question) error {
	encoded, err := json.Marshal([]any{key, q})
	if err != nil {
		return err
	}
	fingerprint := fmt.Sprintf("%x", sha256.Sum256(encoded))
	switch {
	case r.Open != nil && r.Open.Print == fingerprint:
		return nil
	case r.Questions >= maxQuestions:
		return fmt.Errorf("asks over %d questions in one call", maxQuestions)
	case len(q.Message)+len(q.Schema) > maxQuestionSize:
		return fmt.Errorf("asks a question of over %d KiB", maxQuestionSize>>10)
	}
	var form struct{ Required []string }
	_ = json.Unmarshal(q.Schema, &form) // A form that cannot be read requires nothing.
	_ = closeQuestion(r)
	r.Questions++
	r.Open = &question{Print: fingerprint, Offset: r.Output, Required: form.Required, Asked: time.Now().UTC()}
	schema, _ := json.Marshal(q.Schema) // It was encoded above.
	return c.print(r, c.options.Scrub(c.ID, fmt.Sprintf("Question %d from the server: %s\nIts form: %s", r.Questions, q.Message, schema)))
}

// closeQuestion closes the open question, and gives the call back the time that it took.
func closeQuestion(r *Record) error {
	if r.Open != nil {
		r.Deadline, r.Open = r.Deadline.Add(time.Since(r.Open.Asked)), nil
	}
	return nil
}

func response(answer link.JobAnswer, form json.RawMessage) mcptasks.Answer {
	if answer.Decline {
		return mcptasks.Answer{Action: "decline"}
	}
	given, _ := json.Marshal(answer.Values) // They were JSON.
	var values map[string]json.RawMessage
	_ = json.Unmarshal(jsonfit.Fit(form, given), &values)
	content := map[string]any{}
	for name, value := range values {
		content[name] = value
	}
	return mcptasks.Answer{Action: "accept", Content: content}
}

// Answer stores the answer to the open question. A repeat changes nothing.
func (c *Call) Answer(answer link.JobAnswer) error {
	if answer.Question > 0 && answer.Question == c.Record().Answered {
		return nil
	}
	defer signal(c.answered)
	return c.update(func(r *Record) error {
		if r.Open == nil || r.Open.Answer != nil || answer.Question != r.Questions {
			return fmt.Errorf("%s does not wait for an answer to question %d", c.ID, answer.Question)
		}
		for _, name := range r.Open.Required {
			if answer.Values[name] == nil && !answer.Decline {
				return fmt.Errorf("the form requires a value for %.80q; give it, or decline", name)
			}
		}
		open := *r.Open
		open.Answer = &answer
		r.Open, r.Answered = &open, answer.Question
		return nil
	})
}
