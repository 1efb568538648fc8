package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"earshot/internal/hub/api"
	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// GeneralThread is the name of the general conversation.
const GeneralThread = "chat"

// Send posts a message once.
func (c *Client) Send(ctx context.Context, m api.NewMessage) (channel.Receipt, error) {
	return c.send(ctx, m, rand.Text())
}

// Deliver posts a message until the hub has it or refuses it. It is stored once.
func (c *Client) Deliver(ctx context.Context, m api.NewMessage) (channel.Receipt, error) {
	key := rand.Text()
	for failures := 0; ; failures++ {
		receipt, err := c.send(ctx, m, key)
		if err == nil || !transient(err) {
			return receipt, err
		}
		if !pause(ctx, failures) {
			return receipt, ctx.Err()
		}
	}
}

func (c *Client) send(ctx context.Context, m api.NewMessage, key string) (channel.Receipt, error) {
	request := Request{Method: http.MethodPost, Path: "/triggers", Body: m, Header: http.Header{"Idempotency-Key": {key}}}
	return Do[channel.Receipt](ctx, c, request)
}

// Text returns all that a Trigger says, of which the record holds only the start.
func (c *Client) Text(ctx context.Context, t record.Trigger) (string, error) {
	if t.TextSize <= int64(len(t.Text)) {
		return t.Text, nil
	}
	body, err := c.Open(ctx, Request{Method: http.MethodGet, Path: "/triggers/" + t.ID + "/text"})
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	return string(text), err
}

// TriggersAfter returns one page of a Thread from after a position on.
func (c *Client) TriggersAfter(ctx context.Context, threadID string, seq int64) (record.Page[record.Trigger], error) {
	return Get[record.Page[record.Trigger]](ctx, c, "/threads/"+url.PathEscape(threadID)+"/triggers?cursor="+strconv.FormatInt(seq, 10))
}

// An UnfinishedError says that a message was handled, and not to a good end.
type UnfinishedError struct{ Reason string }

func (e UnfinishedError) Error() string { return e.Reason }

// AwaitAnswer passes on what Earshot says to a message, until the Router has
// decided it and every Worker that took it has ended.
func (c *Client) AwaitAnswer(ctx context.Context, sent channel.Receipt, each func(record.Trigger) error) error {
	w := waiter{Client: c, sent: sent, each: each, read: map[string]int64{}}
	for looks := 0; ; looks++ {
		ended, err := w.look(ctx)
		if ended || err != nil && !transient(err) {
			return err
		}
		if !pause(ctx, min(looks/10, 3)) {
			return ctx.Err()
		}
	}
}

type waiter struct {
	*Client
	sent channel.Receipt
	each func(record.Trigger) error
	// read is the last position read in each Thread.
	read map[string]int64
	// owner is the Worker that the message may have gone straight to.
	owner string
}

// look reads the state before the words, so that an end is never seen without them.
func (w *waiter) look(ctx context.Context) (ended bool, outcome error) {
	message, err := Get[api.TriggerDetail](ctx, w.Client, "/triggers/"+w.sent.ID)
	if err != nil {
		return false, err
	}
	if len(w.read) == 0 {
		thread, err := Get[record.Thread](ctx, w.Client, "/threads/"+w.sent.ThreadID)
		if err != nil {
			return false, err
		}
		w.read[thread.ID], w.owner = message.Seq, thread.Owner
	}
	decisions := message.Decisions
	if len(decisions) == 0 && w.owner != "" {
		decisions = []record.Decision{{Action: "attach", Worker: w.owner}}
	}
	ended = len(decisions) > 0
	var workers []record.Worker
	for _, d := range decisions {
		if d.Action == record.Undecided || d.Action == record.SetAside {
			outcome = UnfinishedError{"the Router could not handle " + w.sent.ID + "; `earshot status` says more"}
		}
		if d.Worker == "" || d.Action == "stop" {
			continue
		}
		worker, err := Get[record.Worker](ctx, w.Client, "/workers/"+d.Worker)
		if err != nil {
			return false, err
		}
		// A report from before the message is not its answer.
		if workers = append(workers, worker); worker.State.Live() || worker.Updated.Before(message.Time) {
			ended = false
		} else if worker.State != record.WorkerDone {
			outcome = UnfinishedError{fmt.Sprintf("%s ended as %s", worker.ID, worker.State)}
		}
	}
	if err := w.passOn(ctx, message.Trigger, workers); err != nil {
		return false, err
	}
	if !ended {
		return false, nil
	}
	return true, outcome
}

// passOn reads the message's Thread, and those in which its Workers report.
func (w *waiter) passOn(ctx context.Context, message record.Trigger, workers []record.Worker) error {
	threads := []string{message.ThreadID}
	for _, worker := range workers {
		threads = append(threads, worker.ThreadID)
	}
	for _, thread := range slices.Compact(threads) {
		for more := true; more; {
			page, err := w.TriggersAfter(ctx, thread, w.read[thread])
			if err != nil {
				return err
			}
			for _, t := range page.Items {
				answers, err := w.answers(ctx, message, workers, t)
				if answers {
					err = w.each(t)
				}
				if err != nil {
					return err
				}
				w.read[thread] = t.Seq
			}
			more = page.HasMore
		}
	}
	return nil
}

// answers tells what is said to this message from what is said to others.
func (w *waiter) answers(ctx context.Context, message record.Trigger, workers []record.Worker, t record.Trigger) (bool, error) {
	switch {
	case t.Time.Before(message.Time) || !slices.Contains([]record.Kind{record.KindReply, record.KindReport, record.KindNotice}, t.Kind):
		return false, nil
	case record.WorkerPrefix.Names(t.Author):
		if slices.ContainsFunc(workers, func(worker record.Worker) bool { return worker.ID == t.Author }) {
			return true, nil
		}
		// The Router may have decided since the message was read.
		now, err := Get[api.TriggerDetail](ctx, w.Client, "/triggers/"+message.ID)
		return slices.ContainsFunc(now.Decisions, func(d record.Decision) bool { return d.Worker == t.Author }), err
	case t.ThreadID != message.ThreadID:
		return false, nil
	}
	detail, err := Get[api.TriggerDetail](ctx, w.Client, "/triggers/"+t.ID)
	if err != nil {
		return false, err
	}
	answered := ""
	for _, link := range detail.Links {
		if link.Relation == "answers" {
			answered = link.ID
		}
	}
	return cmp.Or(answered, message.ID) == message.ID, nil
}
