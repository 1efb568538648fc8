package secret

import (
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"earshot/internal/redact"
)

// vaultWait is the longest that scrubbing waits for the vault, whose keyring
// may be waiting for a person.
const vaultWait = 500 * time.Millisecond

// A vaultFollower keeps all of a vault in a [redact.Set].
type vaultFollower struct {
	vault *Vault
	set   *redact.Set

	mu        sync.Mutex
	seen      fs.FileInfo
	failed    bool
	loaded    chan struct{} // closed when the latest load ends
	waitUntil time.Time
}

// check costs one stat while the vault stays the same.
func (f *vaultFollower) check() {
	info, err := os.Stat(f.vault.path())
	if err != nil {
		return
	}
	f.mu.Lock()
	if !unchanged(f.seen, info) {
		earlier := f.loaded
		f.seen, f.loaded, f.waitUntil = info, make(chan struct{}), time.Now().Add(vaultWait)
		go f.load(earlier, f.loaded)
	}
	loaded, wait := f.loaded, time.Until(f.waitUntil)
	f.mu.Unlock()
	if wait > 0 {
		select {
		case <-loaded:
		case <-time.After(wait):
		}
	}
}

func (f *vaultFollower) load(earlier, loaded chan struct{}) {
	if earlier != nil {
		<-earlier
	}
	secrets, err := f.vault.Secrets()
	if err == nil {
		f.set.Put("vault", redact.Knowledge{Secrets: secrets})
	}
	f.mu.Lock()
	f.failed = err != nil
	f.mu.Unlock()
	close(loaded)
	if err != nil {
		slog.Warn("the vault's values cannot be hidden until it opens", "error", err)
	}
}

// opened has a vault that failed to load tried again.
func (f *vaultFollower) opened() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed {
		f.seen, f.failed = nil, false
	}
}

// unchanged reports whether a file is as an earlier look saw it, if there was one.
func unchanged(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size()
}
