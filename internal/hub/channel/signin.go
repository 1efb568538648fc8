package channel

// SignInRefused is a service's refusal of Earshot's own account.
type SignInRefused struct {
	// Cause also names the fix. It quotes nothing private, so the owner is told it even of a private reply.
	Cause string
	// Err is what the service said, if it was asked.
	Err error
}

func (s SignInRefused) Error() string {
	if s.Err == nil {
		return s.Cause
	}
	return s.Cause + " (" + s.Err.Error() + ")"
}

func (s SignInRefused) Unwrap() error { return s.Err }
