package broker

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"earshot/internal/disk"
	"earshot/internal/runner/broker/audit"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/broker/cache"
)

const (
	stateVersion = 1
	// leaseMemory is how long after its end a lease can still be renewed.
	leaseMemory = 30 * 24 * time.Hour
)

// state is what outlives the process. It holds no key of a lease and no
// placeholder: both are derived from Seed.
type state struct {
	Version int                     `json:"version"`
	Seed    string                  `json:"seed"`
	CA      string                  `json:"ca"`
	Address string                  `json:"address,omitempty"`
	Leases  map[string]*storedLease `json:"leases"`
	// Outside is kept apart from the leases, so that revoking a Worker's leaves the mark.
	Outside map[string]bool `json:"outside"`
	Asks    []*storedAsk    `json:"asks"`
	Hosts   []string        `json:"hosts"`
}

type storedLease struct {
	Terms
	Nonce   string    `json:"nonce"`
	Expires time.Time `json:"expires"`
	// Hosts are those that an approver allowed for this holder.
	Hosts []string `json:"hosts,omitempty"`
	// RootsFile stands for [Terms.Roots].
	RootsFile string `json:"roots_file,omitempty"`
	// Read says that the holder, which is no Worker, has read outside content.
	Read bool `json:"read,omitempty"`
}

func (s *state) derive(parts ...string) string {
	mac := hmac.New(sha256.New, []byte(s.Seed))
	mac.Write([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

func (b *Broker) statePath() string { return filepath.Join(b.options.StateDir, "state.json") }

func (b *Broker) openState() error {
	dir := b.options.StateDir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	b.lock = flock.New(filepath.Join(dir, "lock"))
	if locked, err := b.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another broker is using %s; stop it, or give this one its own data folder", dir)
	}
	err := b.readState()
	if err != nil {
		return err
	}
	if b.ca, err = ca.Load([]byte(b.state.CA)); err != nil {
		return err
	}
	b.info.CA = string(b.ca.PEM())
	b.cache = cache.Open(filepath.Join(dir, "packages"), b.options.CacheSize)
	b.audit, err = audit.Open(filepath.Join(dir, "audit"), auditFileSize)
	return err
}

func (b *Broker) readState() error {
	text, err := os.ReadFile(b.statePath())
	if errors.Is(err, fs.ErrNotExist) {
		root, err := ca.Generate()
		b.state = state{Version: stateVersion, Seed: rand.Text(), CA: string(root), Leases: map[string]*storedLease{}, Outside: map[string]bool{}}
		return err
	} else if err != nil {
		return err
	}
	err = json.Unmarshal(text, &b.state)
	if b.state.Version > stateVersion {
		return fmt.Errorf("%s was written by a newer Earshot; upgrade this one", b.statePath())
	}
	if err != nil || b.state.Seed == "" || b.state.Leases == nil || b.state.Outside == nil {
		return fmt.Errorf("%s is damaged; remove it, which ends all leases and approvals", b.statePath())
	}
	b.saved = text
	return nil
}

// update changes the state and saves it. If either fails, nothing has changed.
func (b *Broker) update(change func(*state) error) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.updateLocked(change)
}

func (b *Broker) updateLocked(change func(*state) error) error {
	if b.life.Err() != nil {
		return ErrAway
	}
	before, hosts, exposed := b.state.pending(), slices.Clone(b.state.Hosts), b.state.exposed()
	b.state.prune()
	if err := b.changeAndSave(change); err != nil {
		b.state = state{}
		_ = json.Unmarshal(b.saved, &b.state) // It was parsed or written before.
		return err
	}
	b.publishHolders()
	if !slices.Equal(before, b.state.pending()) || !slices.Equal(hosts, b.state.Hosts) || !slices.Equal(exposed, b.state.exposed()) {
		b.version = rand.Text()
		close(b.changed)
		b.changed = make(chan struct{})
	}
	return nil
}

func (s *state) prune() {
	now := time.Now()
	maps.DeleteFunc(s.Leases, func(_ string, l *storedLease) bool { return now.Sub(l.Expires) > leaseMemory })
	maps.DeleteFunc(s.Outside, func(holder string, _ bool) bool { return !isWorker(holder) && s.Leases[holder] == nil })
	s.Asks = slices.DeleteFunc(s.Asks, func(a *storedAsk) bool { return now.After(a.Expires) })
}

func (b *Broker) changeAndSave(change func(*state) error) error {
	if err := change(&b.state); err != nil {
		return err
	}
	text, err := json.Marshal(&b.state)
	if err != nil {
		return fmt.Errorf("save the broker's state: %w", err)
	}
	if err := disk.Replace(b.statePath(), text, 0o600); err != nil {
		return fmt.Errorf("save the broker's state: %w", err)
	}
	b.saved = text
	return nil
}
