package secret

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/redact"
)

// standInOp answers like the 1Password CLI, from files.
const standInOp = `#!/bin/sh
echo call >> "$OP_DIR/calls"
read -r failure < "$OP_DIR/failure"
if [ "$1 $2" != "read --no-newline" ] || [ -n "$failure" ]; then
	echo "[ERROR] could not read secret '$3': $failure" >&2
	exit 1
fi
read -r value < "$OP_DIR/value"
printf %s "$value"
`

const opRef = "op://dev/my item/key"

type opRig struct {
	*Resolver
	t   *testing.T
	dir string
}

// withOp runs a test on fake time.
func withOp(t *testing.T, test func(*testing.T, opRig)) {
	dir, log := t.TempDir(), slog.Default()
	t.Setenv("PATH", dir)
	t.Setenv("OP_DIR", dir)
	slog.SetDefault(slog.New(slog.DiscardHandler))
	t.Cleanup(func() { slog.SetDefault(log) })
	must(t, os.WriteFile(dir+"/op", []byte(standInOp), 0o700))
	synctest.Test(t, func(t *testing.T) {
		r := opRig{NewResolver(dir, new(redact.Set)), t, dir}
		r.set("failure", "")
		r.set("value", "first")
		test(t, r)
	})
}

func (r opRig) set(file, text string) {
	must(r.t, os.WriteFile(r.dir+"/"+file, []byte(text+"\n"), 0o600))
}

func (r opRig) want(value string, reads int) {
	r.t.Helper()
	got, err := r.Resolve(r.t.Context(), opRef)
	if got != value || r.reads() != reads {
		r.t.Errorf("got %q, %v after %d reads; want %q after %d", got, err, r.reads(), value, reads)
	}
}

func (r opRig) reads() int {
	calls, _ := os.ReadFile(r.dir + "/calls")
	return strings.Count(string(calls), "call")
}

// useFor asks for each reference once a minute.
func (r opRig) useFor(period time.Duration, refs ...string) {
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(time.Minute) {
		for _, ref := range refs {
			_, _ = r.Resolve(r.t.Context(), ref)
		}
	}
}

func TestARotatedValueComesWithAReloadOrWithTime(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() { r.want("first", 1) })
		}
		callers.Wait()
		r.set("value", "second")
		time.Sleep(59 * time.Minute)
		r.want("first", 1)
		time.Sleep(time.Minute)
		r.want("second", 2)
		r.set("value", "third")
		r.Relearn(t.Context(), []string{opRef})
		r.want("third", 3)
		r.set("value", "")
		r.Relearn(t.Context(), nil)
		if _, err := r.Resolve(t.Context(), opRef); !errors.Is(err, ErrNotSet) {
			t.Errorf("an emptied field gave %v", err)
		}
	})
}

func TestARefusedValueIsReadAgainWithinTheQuota(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		refuseFor := func(period time.Duration) {
			for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(10 * time.Second) {
				_, _ = r.Resolve(Refused(t.Context()), opRef)
			}
		}
		r.want("first", 1)
		for i, value := range []string{"second", "third"} {
			r.set("value", value)
			refuseFor(time.Second)
			r.want(value, 2+i)
		}
		refuseFor(24 * time.Hour)
		r.want("third", 32)
		time.Sleep(3 * time.Hour)
		r.set("failure", "(429) Too Many Requests")
		refuseFor(59 * time.Minute)
		r.want("third", 33)
	})
}

func TestADayOfUseStaysFarUnderTheQuota(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		var refs []string
		for i := range 12 {
			refs = append(refs, fmt.Sprint("op://dev/item/", i))
		}
		r.useFor(24*time.Hour, refs...)
		// The first values were read before it was known how many there are.
		if reads := r.reads(); reads < 48 || reads > 48+len(refs) {
			t.Errorf("op ran %d times", reads)
		}
	})
}

func TestAFailedReadKeepsTheValueAndBacksOff(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		r.want("first", 1)
		r.set("failure", "dial tcp: no route to host")
		time.Sleep(time.Hour)
		r.want("first", 2)
		r.useFor(6*time.Hour, opRef)
		r.want("first", 16)
		r.set("failure", "(429) Too Many Requests: Please retry in 58 minutes")
		r.Relearn(t.Context(), nil)
		r.useFor(59*time.Minute, opRef)
		r.want("first", 17)
		r.set("failure", "")
		r.set("value", "second")
		time.Sleep(time.Minute)
		r.want("second", 18)
	})
}

func TestAReferenceThatWasNeverReadBacksOffToo(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		r.set("failure", "no such item")
		r.useFor(6*time.Hour, opRef)
		_, err := r.Resolve(t.Context(), opRef)
		wantError(t, err, "no such item")
		r.set("failure", "")
		r.want("", 15)
		r.Relearn(t.Context(), nil)
		r.want("first", 16)
	})
}

func TestAReadThatWaitsForAPersonHoldsUpNoUseOfTheLastValue(t *testing.T) {
	withOp(t, func(t *testing.T, r opRig) {
		r.want("first", 1)
		began := time.Now()
		r.op.items[opRef].reading, r.op.items[opRef].began = make(chan struct{}), began
		r.want("first", 1)
		r.want("first", 1)
		if waited := time.Since(began); waited != opPatience {
			t.Errorf("two uses waited for %s", waited)
		}
	})
}
