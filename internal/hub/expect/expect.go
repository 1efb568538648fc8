// Package expect says whether a Worker that rests has a reason to.
package expect

import (
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
)

// News reports whether something other than a job is going to wake a Worker: an approval, a part or a watch.
func News(r store.Reader, workerID string) (bool, error) {
	if awaited, err := approvals.Awaited(r, workerID); awaited || err != nil {
		return awaited, err
	}
	w, err := crew.Get(r, workerID)
	if err != nil {
		return false, err
	}
	// Its parts are held while its plan is not agreed.
	if parts, err := crew.AwaitedParts(r, workerID); len(parts) > 0 && !w.Agreement.Awaited() || err != nil {
		return err == nil, err
	}
	return watch.Awaited(r, workerID)
}
