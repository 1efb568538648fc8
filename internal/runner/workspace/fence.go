package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/sleep"
)

// orphanLimit is how long the git of an earlier runner is waited for.
const orphanLimit = 2 * time.Minute

// settle waits for any git that outlived a killed runner, and clears up after it.
func (m *Manager) settle() {
	defer close(m.settled)
	ctx, cancel := context.WithTimeout(m.life, orphanLimit)
	defer cancel()
	for errors.Is(syscall.Flock(int(m.gitLock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		if !sleep.For(ctx, 20*time.Millisecond) {
			break
		}
	}
	_ = emptyFolder(m.Dir, "scratch", time.Now()) // nothing there is used again
}

// detached runs work that is too costly to lose with its caller, who may call again for the result.
func detached[T any](ctx context.Context, m *Manager, work func(context.Context) (T, error)) (T, error) {
	var result, none T
	var err error
	done := make(chan struct{})
	m.tasks.Go(func() {
		defer close(done)
		if result, err = work(m.life); err != nil && m.life.Err() != nil {
			err = link.ErrAway
		}
	})
	select {
	case <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// lock waits for the turn of a Worker, or of a store.
func (m *Manager) lock(ctx context.Context, id string) (unlock func(), err error) {
	if err := disk.CheckID(id); err != nil {
		return nil, err
	}
	select {
	case <-m.settled:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	over := make(chan struct{})
	for {
		other, taken := m.turns.LoadOrStore(id, over)
		if !taken {
			return func() {
				m.turns.Delete(id)
				close(over)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// enter waits for a Worker's turn, and refuses a holder that was replaced.
func (m *Manager) enter(ctx context.Context, fence link.Fence) (leave func(), err error) {
	unlock, err := m.lock(ctx, fence.Worker)
	if err != nil {
		return nil, err
	}
	if err := m.checkEpoch(fence); err != nil {
		unlock()
		return nil, m.orFull(err)
	}
	return unlock, nil
}

func (m *Manager) checkEpoch(fence link.Fence) error {
	path := filepath.Join(m.recordDir(fence.Worker), "epoch")
	var seen int64
	if err := disk.Load(path, &seen); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Join(m.recordDir(fence.Worker), "calls"), 0o700); err != nil {
			return err
		}
	} else if err != nil {
		return fmt.Errorf("read the epoch of %s: %w", fence.Worker, err)
	}
	switch {
	case fence.Epoch < seen:
		return link.ErrStale
	case fence.Epoch > seen:
		return disk.Save(path, fence.Epoch)
	}
	return nil
}

// A journalEntry is stored before a call's effect, and again with its answer.
type journalEntry struct {
	Done  bool   `json:"done"`
	Text  string `json:"text,omitempty"`
	Error string `json:"error,omitempty"`
}

func (m *Manager) journalPath(fence link.Fence) string {
	return filepath.Join(m.recordDir(fence.Worker), "calls", fmt.Sprintf("%x", sha256.Sum256([]byte(fence.Call))))
}

// once runs effect at most once for a call, and gives a repeat the same answer.
func (m *Manager) once(fence link.Fence, effect func() (string, error)) (string, error) {
	if fence.Call == "" {
		return effect()
	}
	path := m.journalPath(fence)
	var entry journalEntry
	switch err := disk.Load(path, &entry); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil || !entry.Done:
		return "", link.ErrUnknownOutcome
	case entry.Error != "":
		return "", errors.New(entry.Error)
	default:
		return entry.Text, nil
	}
	if err := disk.Save(path, entry); err != nil {
		return "", m.orFull(fmt.Errorf("nothing was changed, because the call could not be recorded: %w", err))
	}
	text, err := effect()
	if errors.Is(err, link.ErrFull) {
		// The file is as it was, so a repeat may try again.
		return "", cmp.Or(os.Remove(path), err)
	}
	entry = journalEntry{Done: true, Text: text}
	if err != nil {
		entry.Error = m.scrub(err.Error())
	}
	// If this is lost, a repeat is told that the outcome is unknown, which is safe.
	_ = disk.Save(path, entry)
	return text, err
}
