package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// A route is a Courier with one channel, which fails as it is told to.
type route struct {
	*Courier
	t        *testing.T
	failures []error
	tried    []channel.Message
}

func onBoth(t *testing.T, test func(*testing.T, *route)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		r := &route{t: t}
		cfg := config.NewLive(&config.Config{Limits: config.Limits{RepliesPerThread: 3}})
		r.Courier = &Courier{DB: db, Channels: new(channel.Set), Config: cfg}
		r.Channels.Put("chat", r)
		test(t, r)
	})
}

func (r *route) Send(_ context.Context, m channel.Message) (sent channel.Sent, err error) {
	if r.tried = append(r.tried, m); len(r.failures) > 0 {
		err, r.failures = r.failures[0], r.failures[1:]
	}
	return sent, err
}

// post says so many things in a new Thread, and waits until the outbox is empty.
func (r *route) post(thread record.Thread, count int) {
	r.t.Helper()
	r.tried, thread.Key = nil, record.ThreadPrefix.New()
	storetest.Write(r.t, r.DB, func(tx *store.Tx) error {
		thread, err := store.CreateThread(tx, thread)
		for i := 0; i < count && err == nil; i++ {
			_, err = Post(tx, Message{ThreadID: thread.ID, To: record.Address{Channel: "chat", To: "there"}, Kind: record.KindReply, Text: fmt.Sprint(i)})
		}
		return err
	})
	ctx, stop := context.WithTimeout(r.t.Context(), time.Minute)
	done := make(chan struct{})
	go func() { r.Run(ctx); close(done) }()
	err := r.DB.Await(ctx, Topic, func() (bool, error) {
		// Back-off is cut short.
		early, err := store.Write(ctx, r.DB, func(tx *store.Tx) (bool, error) { return tx.Changed(`UPDATE outbox SET due_at = 0 WHERE due_at > 0`) })
		if early {
			r.DB.Hint(Topic)
		}
		pending, failure := store.Exists(r.DB.Read(ctx), `SELECT 1 FROM outbox WHERE state = 'pending'`)
		return !pending, errors.Join(err, failure)
	})
	stop()
	if <-done; err != nil {
		r.t.Fatal(err)
	}
}

func (r *route) alerts() string {
	all, err := Alerts(r.DB.Read(r.t.Context()), 100)
	if err != nil {
		r.t.Fatal(err)
	}
	var text string
	for _, alert := range all {
		text += alert.Text + "\n"
	}
	return text
}

func TestRetriesKeepTheirIDAndTheirPlace(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		r.failures = []error{channel.RateLimited{Wait: time.Hour}}
		for range patience {
			r.failures = append(r.failures, errors.New("no route"))
		}
		r.post(record.Thread{}, 2)
		for i, m := range r.tried[:patience+2] {
			if m.Text != "0" || m.ID != r.tried[0].ID || m.Retry != (i > 0) {
				t.Errorf("try %d is %+v", i, m)
			}
		}
		if last := r.tried[len(r.tried)-1]; last.Text != "1" || last.Retry || len(r.tried) != patience+3 {
			t.Errorf("of %d tries, the last is %+v", len(r.tried), last)
		}
		raised, err := store.Value[int](r.DB.Read(t.Context()), `SELECT COUNT(*) FROM alerts WHERE kind = $1`, ChannelDown)
		if raised != 1 || r.alerts() != "" {
			t.Errorf("an outage raised %d alerts and left %q: %v", raised, r.alerts(), err)
		}
	})
}

func TestAPermanentFailureIsShownWithoutWhatIsPrivate(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		r.failures = []error{permanent("the token is wrong"), nil, permanent("no mailbox sam@team.example")}
		r.post(record.Thread{}, 2)
		r.post(record.Thread{PrivateTo: "sam"}, 1)
		if alerts := r.alerts(); strings.Count(alerts, "could not be sent") != 2 || !strings.Contains(alerts, "token is wrong") || strings.Contains(alerts, "sam") {
			t.Errorf("the alerts are %q", alerts)
		}
	})
}

func TestARefusedSignInIsNamedEvenForAPrivateReply(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		refused := channel.SignInRefused{Cause: "SMTP AUTH is switched off", Err: errors.New("535 for sam@team.example")}
		r.failures = []error{permanent("send to sam@team.example: %w", refused)}
		r.post(record.Thread{PrivateTo: "sam"}, 1)
		if alerts := r.alerts(); !strings.Contains(alerts, refused.Cause) || strings.Contains(alerts, "sam") {
			t.Errorf("the alerts are %q", alerts)
		}
	})
}

func TestAHubAmongOthersWaitsForAChannelOrPlaceThatItLacks(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		r.Channels.Put("chat", nil)
		r.Repeat = func(*store.Tx, record.Trigger, Delivery) error { return record.Invalid("there is no such place") }
		r.post(record.Thread{}, 1)
		storetest.Write(t, r.DB, func(tx *store.Tx) error {
			id, err := store.Value[string](tx, `SELECT record_id FROM outbox`)
			return errors.Join(err, Forward(tx, id, Delivery{Place: "new"}))
		})
		r.post(record.Thread{}, 0)
		want := 1
		if r.DB.Shared() {
			want = patience
		}
		tries, err := store.Column[int](r.DB.Read(t.Context()), `SELECT DISTINCT attempts FROM outbox`)
		if !slices.Equal(tries, []int{want}) {
			t.Errorf("they were given up after %v tries, want %d: %v", tries, want, err)
		}
	})
}

func TestTheCapEndsALoopButNotAChat(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		if r.post(record.Thread{General: true}, 6); len(r.tried) != 6 {
			t.Errorf("%d direct messages were sent", len(r.tried))
		}
		r.post(record.Thread{}, 6)
		if len(r.tried) != 3 || !strings.Contains(r.tried[2].Text, "as many replies") || strings.Count(r.alerts(), "cap on replies") != 1 {
			t.Errorf("sent %+v, with the alerts %q", r.tried, r.alerts())
		}
	})
}

func TestTriesCutOffByCrashesDoNotLengthenTheWait(t *testing.T) {
	onBoth(t, func(t *testing.T, r *route) {
		storetest.Write(t, r.DB, func(tx *store.Tx) error {
			return errors.Join(Queue(tx, Item{To: record.Address{Channel: "chat"}, Payload: "{}"}), tx.Exec(`UPDATE outbox SET attempts = 20`))
		})
		id, err := store.Value[string](r.DB.Read(t.Context()), `SELECT id FROM outbox`)
		r.failures = []error{errors.New("bad gateway")}
		r.deliver(t.Context(), id)
		waitMS, readErr := store.Value[int](r.DB.Read(t.Context()), `SELECT due_at - now_ms() FROM outbox WHERE error <> ''`)
		if err := errors.Join(err, readErr); err != nil || waitMS > 1000 {
			t.Errorf("the first failure is followed by a wait of %d ms: %v", waitMS, err)
		}
	})
}
