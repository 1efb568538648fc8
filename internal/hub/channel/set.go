package channel

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

// A Set has the channels by name. A reload can add, replace or drop any, so look one up at each use.
// The zero Set is empty.
type Set struct {
	byName sync.Map
}

// Put gives a name to what a [Definition] opened. Nil drops the name.
func (s *Set) Put(name string, service any) { s.byName.Store(name, service) }

// As returns the channel with this name as a T, such as a [Sender]. It is nil if there is none, or it is no T.
func As[T any](s *Set, name string) T {
	service, _ := s.byName.Load(name)
	found, _ := service.(T)
	return found
}

// Unopened returns the names of the channels that are [Unopened].
func (s *Set) Unopened() (names []string) {
	for name, service := range s.byName.Range {
		if service == (Unopened{}) {
			names = append(names, name.(string))
		}
	}
	return names
}

// ErrUnopened is all that an [Unopened] channel answers. Anyone can reach a hook, so it names no cause.
var ErrUnopened = errors.New("this channel is not working yet, and its owner has been told why; try again later")

// Unopened stands in for a channel that is configured and cannot be opened, as when a secret is missing.
type Unopened struct{}

// Receive implements [Hook].
func (Unopened) Receive(context.Context, http.Header, []byte) (any, error) { return nil, ErrUnopened }

// Send implements [Sender].
func (Unopened) Send(context.Context, Message) (Sent, error) { return Sent{}, ErrUnopened }

// Download implements [Downloader].
func (Unopened) Download(context.Context, Upload) ([]byte, error) { return nil, ErrUnopened }
