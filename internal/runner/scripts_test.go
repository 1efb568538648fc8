package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"earshot/internal/link"
)

func TestADeliveryThatIsCutOffLeavesNoLock(t *testing.T) {
	r := newRig(t, newRepo(t, ""), "")
	r.prepare(link.PrepareRequest{})
	// The filter runs while git holds the index's lock.
	adding := filepath.Join(r.clone(), ".git", "adding")
	r.worker(`git config filter.slow.clean '[ -e .git/adding ] || { touch .git/adding; sleep 0.5; }; cat'
		echo '*.txt filter=slow' >.gitattributes; echo fix >>a.txt`)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for _, err := os.Stat(adding); err != nil && ctx.Err() == nil; _, err = os.Stat(adding) {
			time.Sleep(time.Millisecond)
		}
	}()
	_, _ = r.Deliver(ctx, link.DeliverRequest{Fence: fence, Message: "Do the work"})
	contains(t, r.deliver().Stat, "2 files changed")
}
