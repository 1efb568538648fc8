package model

import (
	"errors"
	"time"
)

// A Fault says what would mend a failed call.
type Fault string

// The faults, by their remedy.
const (
	// Outage passes by itself: overload, rate limit, time-out, broken stream.
	Outage Fault = "outage"
	// Setup needs a person: a missing or wrong key, model name or URL, or a
	// spending limit.
	Setup Fault = "setup"
	// Overflow needs a shorter prompt.
	Overflow Fault = "overflow"
	// StaleHistory needs a conversation without the earlier provider blocks, or pictures.
	StaleHistory Fault = "stale_history"
	// NoVision needs a request without pictures, as the model takes none.
	NoVision Fault = "no_vision"
	// Rejected is about this request's content, or the answer to it. Another try may pass.
	Rejected Fault = "rejected"
	// Refused is the word of the model, or of a filter, on this content. It is not asked twice.
	Refused Fault = "refused"
)

// An Error is a failed call.
type Error struct {
	Fault Fault
	// Message names the cause and, for [Setup], the fix. It holds no key.
	Message string
	// Doubt is the cause alone, and is set when it leaves open whether every
	// request would fail so. Fault is then a guess, [Setup] or [Rejected].
	Doubt string
	// RetryAfter is the provider's own wish, or zero.
	RetryAfter time.Duration
	// Throttled says that the outage is a rate limit.
	Throttled bool
	// Costly says that each try is paid for in full, as when a model is still at work when its time runs out.
	Costly bool
	// Usage is what the failed call was billed for, or is likely to be.
	Usage Usage
}

func (e *Error) Error() string { return e.Message }

// FaultOf returns the fault behind err, or "" if it is not a failed call.
func FaultOf(err error) Fault {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Fault
	}
	return ""
}
