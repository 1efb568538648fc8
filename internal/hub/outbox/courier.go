package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	maxSending  = 16
	sendTimeout = 2 * time.Minute
	maxBackoff  = 10 * time.Minute
	// patience is how many tries, about a minute's worth, fail before the owner is told.
	patience = 7
	// maxAge ends the retries: a reply that is days late does more harm than good.
	maxAge = 24 * time.Hour
)

// A Courier sends what is in the outbox.
type Courier struct {
	DB       *store.DB
	Channels *channel.Set
	// Config caps the messages to one Thread in an hour, so that two machines
	// cannot answer each other for ever.
	Config *config.Live
	// Repeat posts a stored Trigger in a place. A refusal is a failure for good.
	Repeat func(*store.Tx, record.Trigger, Delivery) error

	mu      sync.Mutex
	sending map[string]bool
}

// Run sends until ctx ends. Among many hubs, one does so at a time.
func (c *Courier) Run(ctx context.Context) {
	c.sending = map[string]bool{}
	c.DB.Lead(ctx, "outbox", func(ctx context.Context) {
		var sends sync.WaitGroup
		defer sends.Wait()
		c.DB.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) {
			alerts := c.forwardAlerts(ctx)
			next, err := c.startDue(ctx, &sends)
			return next, errors.Join(alerts, err)
		})
	})
}

// startDue begins to send the first item of each lane whose time has come. Those of an unopened channel wait.
func (c *Courier) startDue(ctx context.Context, sends *sync.WaitGroup) (time.Duration, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	next := store.SlowPoll
	err := store.Each(c.DB.Read(ctx), func(row store.Row) error {
		var id string
		var waitMS int64
		if err := row.Scan(&id, &waitMS); err != nil {
			return err
		}
		if waitMS > 0 {
			next = min(next, time.Duration(waitMS)*time.Millisecond)
		} else if !c.sending[id] && len(c.sending) < maxSending {
			c.sending[id] = true
			sends.Go(func() { c.deliver(ctx, id) })
		}
		return nil
	}, `SELECT id, due_at - now_ms() FROM outbox
		WHERE seq IN (SELECT MIN(seq) FROM outbox WHERE state = 'pending' GROUP BY lane) AND CAST($1 AS TEXT) NOT LIKE '% ' || channel || ' %'
		ORDER BY due_at, seq LIMIT 100`, " "+strings.Join(c.Channels.Unopened(), " ")+" ")
	return next, err
}

type delivery struct {
	Item
	id, lane string
	seq      int64
	// attempts counts every try, and failures those that got an error.
	attempts, failures int
	queued             time.Time
}

const deliveryColumns = `id, lane, seq, channel, address, thread_id, record_id, approval, payload, place, attempts, failures, created`

var scanDelivery = store.Fields(func(p *delivery) []any {
	return []any{&p.id, &p.lane, &p.seq, &p.To.Channel, &p.To.To, &p.ThreadID, &p.RecordID, &p.Approval, &p.Payload, &p.Place,
		&p.attempts, &p.failures, store.Time(&p.queued)}
})

func (c *Courier) deliver(ctx context.Context, id string) {
	if err := c.attempt(ctx, id); err != nil && ctx.Err() == nil {
		slog.Error("could not record a delivery", "outbox", id, "error", err)
		sleep.For(ctx, time.Second)
	}
	c.mu.Lock()
	delete(c.sending, id)
	c.mu.Unlock()
	c.DB.Hint(Topic)
}

func (c *Courier) attempt(ctx context.Context, id string) error {
	// The attempt is counted first, so that the next one knows to look for it.
	p, err := store.Write(ctx, c.DB, func(tx *store.Tx) (delivery, error) {
		return store.One(tx, scanDelivery, `UPDATE outbox SET attempts = attempts + 1 WHERE id = $1 AND state = 'pending'
			RETURNING `+deliveryColumns, id)
	})
	if err != nil {
		return err
	}
	if p.isForward() {
		return c.DB.Write(ctx, func(tx *store.Tx) error { return c.forward(tx, p) })
	}
	sent, failure := c.send(ctx, p)
	return c.DB.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		if failure != nil {
			return recordFailure(tx, p, failure)
		}
		return recordSent(tx, p, sent)
	})
}

func (c *Courier) send(ctx context.Context, p delivery) (channel.Sent, error) {
	sender := channel.As[channel.Sender](c.Channels, p.To.Channel)
	if sender == nil && c.awaitsReload(p) {
		return channel.Sent{}, fmt.Errorf("the %s channel is not configured on this hub", p.To.Channel)
	} else if sender == nil {
		return channel.Sent{}, permanent("the %s channel is not configured", p.To.Channel)
	}
	if time.Since(p.queued) > maxAge {
		return channel.Sent{}, permanent("it did not get through within a day")
	}
	text := p.Payload
	if text == "" {
		var err error
		if text, err = c.textOf(c.DB.Read(ctx), p); err != nil {
			return channel.Sent{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return sender.Send(ctx, channel.Message{
		ID: p.id, To: p.To.To, Text: text, Approval: p.Approval, Opens: p.Place != "", Queued: p.queued, Retry: p.attempts > 1,
	})
}

// awaitsReload reports whether to try again what needs a channel or place that this hub lacks.
// Hubs are reloaded one by one, so it may be new on the hub that queued it.
func (c *Courier) awaitsReload(p delivery) bool { return c.DB.Shared() && p.failures < patience-1 }

func (c *Courier) textOf(r store.Reader, p delivery) (string, error) {
	left, err := allowance(r, c.Config.Now(), p)
	if err != nil {
		return "", err
	}
	if left <= 0 {
		return "", channel.Permanent{Err: errCapped}
	}
	t, err := store.Trigger(r, p.RecordID)
	if err != nil {
		return "", err
	}
	if t.Forgotten {
		return "", permanent("it was forgotten first")
	}
	text, err := store.Text(r, t)
	if left == 1 {
		text += "\n\n(That is as many replies as I may post here within an hour.)"
	}
	return text, err
}

var errCapped = errors.New("too many replies within an hour")

// chatFactor is how much higher the cap is in a general conversation, such as
// direct messages, where a person goes on from one matter to the next.
const chatFactor = 10

// allowance returns how many more messages may be sent to a delivery's Thread. Posts in
// a place are counted together too, as each may have a Thread of its own.
func allowance(r store.Reader, cfg *config.Config, p delivery) (int, error) {
	if p.Approval != "" {
		return math.MaxInt, nil // work stands still until it is seen
	}
	const ahead = ` AND created > $2 AND (state = 'sent' OR state = 'pending' AND seq < $3))`
	var general bool
	var inThread, inPlace int
	err := store.Scan(r, []any{&general, &inThread, &inPlace}, `SELECT general, (SELECT COUNT(*) FROM outbox WHERE thread_id = $1`+ahead+`,
		(SELECT COUNT(*) FROM outbox WHERE place <> '' AND lane = $4`+ahead+` FROM threads WHERE id = $1`,
		p.ThreadID, p.queued.Add(-time.Hour).UnixMilli(), p.seq, p.lane)
	perHour := cfg.Limits.RepliesPerThread
	if general {
		perHour *= chatFactor
	}
	return perHour - max(inThread, inPlace), err
}

func permanent(format string, args ...any) error {
	return channel.Permanent{Err: fmt.Errorf(format, args...)}
}

func recordSent(tx *store.Tx, p delivery, sent channel.Sent) error {
	if err := tx.Exec(`UPDATE outbox SET state = 'sent', error = '', payload = '' WHERE id = $1`, p.id); err != nil {
		return err
	}
	if err := p.settle(tx, nil); err != nil {
		return err
	}
	if err := Resolve(tx, ChannelDown, "send "+p.To.Channel); err != nil || len(sent.Claims) == 0 {
		return err
	}
	thread, err := store.Thread(tx, p.ThreadID)
	if err != nil {
		return err
	}
	return store.ForEach(sent.Claims, func(key string) error { return store.Claim(tx, thread.ID, store.PrivateKey(thread.PrivateTo, key)) })
}

func recordFailure(tx *store.Tx, p delivery, failure error) error {
	cause := causeOf(tx, failure)
	if errors.As(failure, new(channel.Permanent)) {
		if err := tx.Exec(`UPDATE outbox SET state = 'failed', error = $2, payload = '' WHERE id = $1`, p.id, cause); err != nil {
			return err
		}
		if err := p.settle(tx, failure); err != nil {
			return err
		}
		if errors.Is(failure, errCapped) {
			return tellOfCap(tx, p)
		}
		return alert(tx, p, ReplyFailed, p.id, "%s could not be sent by %s: %s", failure)
	}
	p.failures++
	wait := store.Backoff(p.failures, maxBackoff)
	if limited, ok := errors.AsType[channel.RateLimited](failure); ok {
		wait = limited.Wait
	} else if p.failures >= patience && p.Payload == "" {
		const format = "%s has not got through by %s yet, and is tried again for a day: %s"
		if err := alert(tx, p, ChannelDown, "send "+p.To.Channel, format, failure); err != nil {
			return err
		}
	}
	return tx.Exec(`UPDATE outbox SET due_at = now_ms() + $2, error = $3, failures = failures + 1 WHERE id = $1`,
		p.id, wait.Milliseconds(), cause)
}

func causeOf(tx *store.Tx, failure error) string { return record.Line(tx.Redact(failure.Error()), 500) }

// alert tells the owner of a failure. A service's words may name the recipient,
// so for a private Thread they go to the log alone.
func alert(tx *store.Tx, p delivery, kind AlertKind, key, format string, failure error) error {
	cause := causeOf(tx, failure)
	private, err := store.Exists(tx, `SELECT 1 FROM threads WHERE id = $1 AND private_to <> ''`, p.ThreadID)
	if err != nil {
		return err
	}
	if private {
		slog.Warn("a private reply was not sent", "record", p.RecordID, "channel", p.To.Channel, "error", cause)
		cause = "it is private, so the cause is in the hub's log alone."
	}
	if refused, ok := errors.AsType[channel.SignInRefused](failure); ok {
		cause = refused.Cause
	}
	return p.tellOwner(tx, kind, key, fmt.Sprintf(format, p.RecordID, p.To.Channel, cause))
}

func tellOfCap(tx *store.Tx, p delivery) error {
	// A place goes unnamed, as it may be a person whom someone wrote to in private.
	key, full := p.ThreadID, p.ThreadID
	if p.Place != "" {
		key, full = p.lane, "The place of "+p.ThreadID
	}
	return p.tellOwner(tx, ReplyFailed, key+p.queued.UTC().Format(time.DateOnly), fmt.Sprintf(
		"%s has reached its cap on replies, so from %s on they are stored and not posted, for up to an hour. "+
			"Raise replies_per_thread under [limits] if that many are wanted.", full, p.RecordID))
}

// tellOwner raises an alert about a delivery. If that carried an alert itself, the new one stays on the hub, and is raised once a day.
func (p delivery) tellOwner(tx *store.Tx, kind AlertKind, key, text string) error {
	circular, err := p.carriesAlert(tx)
	if err != nil {
		return err
	}
	if circular && kind == ReplyFailed {
		key, text = "alerts "+p.queued.UTC().Format(time.DateOnly), "Alerts are not reaching "+p.Place+". "+text
	}
	return raise(tx, kind, key, text, !circular)
}
