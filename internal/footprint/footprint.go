// Package footprint gives free heap back to the system when the process is at rest.
//
// Left to itself, Go's runtime keeps what a burst of work needed for minutes,
// and Earshot spends most of its life waiting.
package footprint

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	period = 5 * time.Second
	// A period in which less than quiet is allocated counts as rest. A trim is
	// worth its cost once worthwhile has been allocated since the last.
	quiet, worthwhile = 2 << 20, 1 << 20
)

// TrimAtRest trims after each burst of work, the start included, until ctx ends.
func TrimAtRest(ctx context.Context) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	var g gauge
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if metrics.Read(allocated); g.due(allocated[0].Value.Uint64()) {
			debug.FreeOSMemory()
		}
	}
}

// A gauge holds the bytes allocated so far at the last look and the last trim.
type gauge struct{ looked, trimmed uint64 }

func (g *gauge) due(allocated uint64) bool {
	resting := allocated-g.looked < quiet
	g.looked = allocated
	if !resting || g.trimmed > 0 && allocated-g.trimmed < worthwhile {
		return false
	}
	g.trimmed = allocated
	return true
}
