package channel

import (
	"context"
	"fmt"
)

// A Prober is a channel that `earshot doctor` can try. It was opened with no [Hub].
type Prober interface {
	// Probes lists what there is to try. They run side by side.
	Probes() []Probe
}

// A Probe tries one part of a channel, and leaves nothing behind that a person would see.
type Probe struct {
	// Part is such as a repository's name, or empty for the channel as a whole.
	Part string
	// Try returns the fault that kept it from going on, if one did.
	Try func(ctx context.Context, found *Finding) error
}

// A Reacher is a [Sender] that can tell whether a message would get to an address, and sends none.
type Reacher interface {
	Reach(ctx context.Context, to string) error
}

// A Finding is what a [Probe] found. Each fault and doubt names its fix.
type Finding struct {
	// Summary says what works.
	Summary        string
	Faults, Doubts []string
}

// Fault notes something that keeps the channel from its work.
func (f *Finding) Fault(format string, args ...any) {
	f.Faults = append(f.Faults, fmt.Sprintf(format, args...))
}

// Doubt notes something that it can do without.
func (f *Finding) Doubt(format string, args ...any) {
	f.Doubts = append(f.Doubts, fmt.Sprintf(format, args...))
}
