package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// ErrAgain has the agent taken up again at once.
var ErrAgain = errors.New("try again")

// Every try at a step costs one strike before it begins, so a step that crashes
// the process is counted too. One that fails for its own sake costs three.
const (
	failureStrikes = 3
	maxStrikes     = 2 * failureStrikes
)

const maxBackoff = time.Minute

// After so many failures that were paid for in full, the owner is asked, and tries are rare.
const (
	maxCostlyTries = 3
	costlyPause    = time.Hour
)

// A setback is what becomes of an agent whose step did not finish.
type setback struct {
	Wait
	retryIn time.Duration
	strikes int
}

func (h *holder) setbackFor(ctx context.Context, err error) setback {
	backoff := store.Backoff(h.Delays+1, maxBackoff)
	// Jitter keeps agents from returning to a provider all at once.
	backoff -= rand.N(backoff / 4)
	wait, waiting := errors.AsType[*Wait](err)
	failed, fromModel := errors.AsType[*model.Error](err)
	switch {
	case ctx.Err() != nil || errors.Is(err, ErrAgain) || errors.Is(err, link.ErrStale):
		return setback{Wait: Wait{Problem: h.Problem}}
	case waiting:
		return setback{Wait: *wait, retryIn: cmp.Or(wait.Until, backoff)}
	case fromModel && failed.Costly && failed.Message == h.Problem && h.Delays+1 >= maxCostlyTries:
		return setback{Wait: Wait{For: mailbox.ForOwner, Problem: failed.Message, Urgent: true}, retryIn: costlyPause}
	case fromModel && failed.Fault == model.Outage:
		atLeast := max(failed.RetryAfter, min(backoff, 2*time.Second))
		return setback{Wait: Wait{For: mailbox.ForProvider, Problem: failed.Message, AtLeast: atLeast}, retryIn: backoff}
	case fromModel && failed.Fault == model.Setup:
		return setback{Wait: Wait{For: mailbox.ForOwner, Problem: failed.Message, Urgent: true}, retryIn: backoff}
	case fromModel && failed.Fault == model.Refused:
		return setback{Wait: Wait{Problem: failed.Message}, strikes: maxStrikes}
	case errors.Is(err, store.ErrUnavailable):
		return setback{Wait: Wait{For: mailbox.ForDatabase, Problem: err.Error()}, retryIn: time.Second}
	}
	return setback{Wait: Wait{Problem: err.Error(), AtLeast: 250 * time.Millisecond}, strikes: failureStrikes}
}

// letGo gives up the lease after a step that did not finish, and says when the
// agent is to be tried again.
func (h *holder) letGo(ctx context.Context, cause error) error {
	if doomed, ok := errors.AsType[*Doomed](cause); ok {
		return h.write(ctx, func(tx *store.Tx) error { return h.role.GiveUp(tx, h.Agent, doomed.Cause) })
	}
	s := h.setbackFor(ctx, cause)
	return h.write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		s.Problem = record.Line(tx.Redact(s.Problem), 600)
		if s.Problem != h.Problem && !s.Routine {
			slog.Warn("an agent is held up", "agent", h.ID, "problem", s.Problem)
		}
		retry := mailbox.Retry{Reason: s.For, Problem: s.Problem, In: s.retryIn, AtLeast: s.AtLeast, Tried: h.WakeSeq, Strikes: s.strikes}
		if err := h.LetGo(tx, retry); err != nil {
			return err
		}
		return h.explainWait(tx, s.Wait)
	})
}
