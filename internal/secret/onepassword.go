package secret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"sync"
	"time"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

const (
	// A value is kept for opLife, or for opLifeEach times the number of references if that is longer. A process so
	// makes 48 reads a day, of three requests each. The smallest plan allows a whole account 1,000 requests.
	opLife, opLifeEach = time.Hour, 30 * time.Minute
	// opFirstRetry doubles with each failure, as those count against the quota too, or prompt the user.
	opFirstRetry = 5 * time.Second
	// opFirstDoubt is the wait between reads for a value that is refused. It doubles until the value changes.
	opFirstDoubt = time.Minute
	// opPatience is how long a read holds up those who could go on with the last value.
	opPatience = 5 * time.Second
	// opTimeout leaves a person time to unlock 1Password.
	opTimeout = time.Minute
)

var opThrottled = lazy.Regexp(`(?i)too many requests|rate.limit`)

type refusedKey struct{}

// Refused returns a context for resolving a reference whose value a service has just refused.
// A value that is kept in memory, and so may have been rotated, is then read anew.
func Refused(ctx context.Context) context.Context { return context.WithValue(ctx, refusedKey{}, true) }

// onePassword reads op:// references through the op program.
type onePassword struct {
	mu    sync.Mutex
	items map[string]*opItem
}

type opItem struct {
	// value is the last that was read. err counts only while there is none.
	value string
	err   error
	// retry is the wait after the latest failure, or zero.
	retry time.Duration
	due   time.Time
	// failed says that the latest read did, so that a refusal does not cut its wait short.
	failed bool
	// doubted is when a refusal last caused a read, and trust how long after that no other does.
	doubted time.Time
	trust   time.Duration
	// reading is closed at the end of the read under way, if there is one.
	reading chan struct{}
	began   time.Time
}

func (o *onePassword) read(ctx context.Context, ref string) (string, error) {
	item := o.look(ctx, ref)
	if item.reading != nil {
		var impatient <-chan time.Time
		if item.value != "" {
			impatient = time.After(opPatience - time.Since(item.began))
		}
		select {
		case <-item.reading:
		case <-impatient:
		case <-ctx.Done():
			item.err = fmt.Errorf("read %s: %w", ref, ctx.Err())
			return item.answer()
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.items[ref].answer()
}

func (i *opItem) answer() (string, error) {
	if i.value != "" {
		return i.value, nil
	}
	return "", i.err
}

// look returns what is known of a reference, after starting a read if one is due.
func (o *onePassword) look(ctx context.Context, ref string) opItem {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.items == nil {
		o.items = map[string]*opItem{}
	}
	if o.items[ref] == nil {
		o.items[ref] = new(opItem)
	}
	item := o.items[ref]
	if ctx.Value(refusedKey{}) != nil {
		item.doubt(o.life())
	}
	if item.reading == nil && !time.Now().Before(item.due) {
		item.reading, item.began = make(chan struct{}), time.Now()
		// Others may be waiting for this read when its first caller gives up.
		go o.refresh(context.WithoutCancel(ctx), ref, item)
	}
	return *item
}

func (o *onePassword) life() time.Duration {
	return max(opLife, time.Duration(len(o.items))*opLifeEach)
}

// doubt makes a read due, unless refusals keep coming and reads do not help.
func (i *opItem) doubt(life time.Duration) {
	quiet := time.Since(i.doubted)
	if i.failed || quiet < i.trust {
		return
	}
	if quiet > 2*life {
		i.trust = 0
	}
	i.due, i.doubted, i.trust = time.Time{}, time.Now(), min(life, max(opFirstDoubt, 2*i.trust))
}

func (o *onePassword) refresh(ctx context.Context, ref string, item *opItem) {
	value, err := runOp(ctx, ref)
	// An emptied field is an answer, not a failure to get one.
	answered := err == nil || errors.Is(err, ErrNotSet)
	o.mu.Lock()
	wait := o.life()
	if item.failed = err != nil; err == nil {
		item.retry = 0
	} else if !opThrottled().MatchString(err.Error()) {
		wait = min(wait, max(opFirstRetry, 2*item.retry))
		item.retry = wait
	}
	if answered && item.value != value {
		item.value, item.trust = value, 0
	}
	if err != nil {
		item.err = fmt.Errorf("%w; `earshot reload` tries again at once", err)
	}
	kept, done := !answered && item.value != "", item.reading
	item.due, item.reading = time.Now().Add(wait), nil
	o.mu.Unlock()
	if kept {
		slog.Warn("1Password could not be read again, so the last value stays in use", "error", err, "next_try_in", wait)
	}
	close(done)
}

// expire makes a read of every reference due.
func (o *onePassword) expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, item := range o.items {
		item.due = time.Time{}
	}
}

func runOp(ctx context.Context, ref string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, opTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "op", "read", "--no-newline", ref)
	cmd.WaitDelay = time.Second // op may leave a daemon holding its pipes
	out, err := cmd.Output()
	var exit *exec.ExitError
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("read %s: the 1Password CLI is not on PATH; install op, or use a vault: reference", ref)
	case ctx.Err() != nil:
		return "", fmt.Errorf("read %s: op gave no answer in %s; unlock 1Password, or set OP_SERVICE_ACCOUNT_TOKEN", ref, opTimeout)
	case errors.As(err, &exit):
		return "", fmt.Errorf("read %s: op failed (%w): %s", ref, err, record.Line(string(exit.Stderr), record.MaxSummary))
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", fmt.Errorf("read %s: %w", ref, err)
	}
	value, err := ReadValue(bytes.NewReader(out))
	if err != nil {
		return "", fmt.Errorf("read %s: %w", ref, err)
	}
	if value == "" {
		return "", fmt.Errorf("%s is %w: the field is empty", ref, ErrNotSet)
	}
	return value, nil
}
