package mcpclient

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// MaxMessage is the most bytes in a message from a server.
	MaxMessage = 8 << 20
	// maxUnanswered bounds a server's own requests, as each holds memory until it is answered.
	maxUnanswered = 64
)

// What can go wrong, beside a server's own [jsonrpc.Error].
var (
	ErrExited      = errors.New("exited")
	ErrUnreachable = errors.New("cannot be reached")
	ErrDenied      = errors.New("refused access")
	ErrSilent      = errors.New("did not answer in time")
	ErrCancelled   = errors.New("cancelled the task")
	ErrClosed      = errors.New("was shut down")
	ErrJunk        = errors.New("sent something that is not MCP")
	ErrTooLarge    = fmt.Errorf("sent a message of over %d MiB; ask for less at a time", MaxMessage>>20)
	// ErrLogin is the [ErrDenied] that a new login mends.
	ErrLogin = fmt.Errorf("%w", ErrDenied)

	errSessionLost = errors.New("has forgotten the session")
	errFlood       = fmt.Errorf("%w: over %d requests of its own at once", ErrJunk, maxUnanswered)
)

// HasCode reports whether err is a server's own error with that code.
func HasCode(err error, code int64) bool { return errors.Is(err, &jsonrpc.Error{Code: code}) }

// serversOwn returns the server's error within err, with its code in the text, or else [ErrJunk].
func serversOwn(err error) error {
	if own, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Errorf("%w (MCP error %d)", own, own.Code)
	}
	return ErrJunk
}

// junk returns an [ErrJunk] that quotes the text whole or not at all, since a
// secret that is cut in two would pass redaction.
func junk(text []byte) error {
	const longestQuote = 600
	if text = bytes.TrimSpace(text); len(text) == 0 || len(text) > longestQuote {
		return fmt.Errorf("%w (%d bytes)", ErrJunk, len(text))
	}
	return fmt.Errorf("%w: %s", ErrJunk, text)
}
