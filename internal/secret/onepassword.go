package secret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"earshot/internal/record"
)

const (
	opValueLife = time.Minute
	// A failure is kept too, or each request would prompt the user again.
	opErrorLife = 5 * time.Second
	// opTimeout leaves a person time to unlock 1Password.
	opTimeout = time.Minute
)

// onePassword reads op:// references through the op program.
type onePassword struct {
	calls   singleflight.Group
	answers sync.Map // reference to opAnswer
}

type opAnswer struct {
	value   string
	err     error
	expires time.Time
}

func (o *onePassword) read(ctx context.Context, ref string) (string, error) {
	if answer, ok := o.recent(ref); ok {
		return answer.value, answer.err
	}
	call := o.calls.DoChan(ref, func() (any, error) {
		if answer, ok := o.recent(ref); ok { // another call has just ended
			return answer.value, answer.err
		}
		// Others may be waiting for this call when its first caller gives up.
		value, err := runOp(context.WithoutCancel(ctx), ref)
		life := opValueLife
		if err != nil {
			life = opErrorLife
		}
		o.answers.Store(ref, opAnswer{value, err, time.Now().Add(life)})
		return value, err
	})
	select {
	case result := <-call:
		return result.Val.(string), result.Err
	case <-ctx.Done():
		return "", fmt.Errorf("read %s: %w", ref, ctx.Err())
	}
}

func (o *onePassword) recent(ref string) (opAnswer, bool) {
	kept, _ := o.answers.Load(ref)
	answer, _ := kept.(opAnswer)
	return answer, time.Now().Before(answer.expires)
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
