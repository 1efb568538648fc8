package record

import (
	"errors"
	"fmt"
)

// The grounds of a [Refusal].
var (
	ErrNotFound  = errors.New("not found")
	ErrForgotten = errors.New("forgotten")
	ErrInvalid   = errors.New("invalid")
	ErrConflict  = errors.New("conflict")
	ErrForbidden = errors.New("forbidden")
	ErrTooMany   = errors.New("too many")
)

// A Refusal is the caller's to mend, so its message is fit to show to a person
// or a model. Any other error is Earshot's own trouble.
type Refusal struct {
	Ground  error
	Message string
}

// Refuse returns a [Refusal]. The message names the cause and the fix.
func Refuse(ground error, format string, args ...any) error {
	return &Refusal{ground, fmt.Sprintf(format, args...)}
}

// Invalid refuses a request that is wrong in itself.
func Invalid(format string, args ...any) error { return Refuse(ErrInvalid, format, args...) }

// Conflict refuses a request that does not fit how things stand.
func Conflict(format string, args ...any) error { return Refuse(ErrConflict, format, args...) }

// Forbidden refuses a request that the caller may not make.
func Forbidden(format string, args ...any) error { return Refuse(ErrForbidden, format, args...) }

// Refused reports whether err is a [Refusal].
func Refused(err error) bool {
	var refusal *Refusal
	return errors.As(err, &refusal)
}

// NotFound refuses an ID that names nothing the caller may see.
func NotFound(id string) error {
	return Refuse(ErrNotFound, "nothing has the ID %q; IDs are exact, so copy it again or search", Line(id, 60))
}

// Forgotten refuses an ID whose content was erased.
func Forgotten(id string) error {
	return Refuse(ErrForgotten, "%s was forgotten: its content is erased for good", id)
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.Ground }
