// Package intake turns an event into a stored and delivered Trigger.
//
// [Intake.Submit] redacts the event, drops a repeat, finds its Thread, decides
// who is behind it and how much attention it gets, and fills the mailboxes. All
// of it is one transaction, so an event that was acknowledged is never lost and
// never handled twice.
package intake

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/digest"
	"earshot/internal/hub/access"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/memory/earlier"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

// An Intake takes in events.
type Intake struct {
	DB      *store.DB
	People  *access.Directory
	Secrets *redact.Set
	Config  *config.Live
	// Channels has each source that is configured.
	Channels channel.Set
	// Watches may be nil.
	Watches Watches
	// Runner returns one by its name, or [link.ErrAway].
	Runner func(name string) (link.Runner, error)
}

func (in *Intake) observing() bool { return in.Config.Now().Gate.Observing() }

// An arrival is an event on its way into the store.
type arrival struct {
	channel.Event
	// packed is the Body as it is stored.
	packed store.Packed
	files  attach.Bundle
	leaks  []redact.Finding
	// fingerprint, if set, must match that of an earlier event with the same Key.
	fingerprint string
	// threadID and worker, if set, are where the sender has addressed it.
	threadID, worker string
	// replyChannel, if set, is the channel of ReplyTo in place of Source.
	replyChannel string
	secondHand   bool
	// deliverTo, if set, is the place that gets the answer.
	deliverTo string
	// workspace, if set, is where the sender wants the work done.
	workspace string
	// command, if it has a text, is the task of a new Worker.
	command command
	// facts are the kinds by which watches see it.
	facts []record.Kind
	// failed are the tests that it reports as failed.
	failed []digest.Test
}

// Submit stores an event from a channel.
func (in *Intake) Submit(ctx context.Context, event channel.Event) (channel.Receipt, error) {
	a := in.redacted(event)
	return store.Write(ctx, in.DB, func(tx *store.Tx) (channel.Receipt, error) { return in.take(tx, a) })
}

// redacted does the slow part before the write, which others would wait for.
func (in *Intake) redacted(event channel.Event) arrival {
	a := arrival{Event: event}
	scrubber := in.Secrets.Scrubber()
	for _, text := range []*string{&a.Text, &a.Summary, &a.Author, &a.URL, &a.Why, &a.ReplyTo, &a.Thread.Title, &a.Change.Label} {
		clean, found := scrubber.String(*text)
		*text, a.leaks = record.Storable(clean), append(a.leaks, found...)
	}
	a.Uploads = slices.Clone(a.Uploads[:min(len(a.Uploads), maxUploads)])
	for i := range a.Uploads {
		for _, text := range []*string{&a.Uploads[i].Name, &a.Uploads[i].URL, &a.Uploads[i].Ref} {
			*text, _ = scrubber.String(*text)
		}
	}
	body, found := scrubber.Bytes(a.Body)
	a.Body, a.packed, a.leaks = body, store.Pack(body), append(a.leaks, found...)
	a.failed = earlier.FailedIn(a.Kind, a.Thread.Repo != "", a.Text, a.Body)
	a.files = attach.Prepare(scrubber, a.Files)
	a.leaks = append(a.leaks, a.files.Leaks...)
	a.Summary = record.Line(cmp.Or(a.Summary, strings.TrimSpace(a.Text), a.files.Names()), record.MaxSummary)
	a.Author, a.Thread.Title = record.Line(a.Author, record.MaxSummary), record.Line(a.Thread.Title, record.MaxSummary)

	a.Thread.Prefer, a.Thread.Claims = slices.Clone(a.Thread.Prefer), slices.Clone(a.Thread.Claims)
	for _, name := range []*string{
		&a.Commit, &a.Branch, (*string)(&a.Kind),
		&a.Thread.Key, &a.Thread.Author, &a.Thread.Repo, &a.Thread.Head, &a.Thread.Branch, &a.Thread.Ref, &a.Thread.Base,
	} {
		*name = record.Storable(*name)
	}
	return a
}

func (in *Intake) take(tx *store.Tx, a arrival) (channel.Receipt, error) {
	if receipt, err := a.repeat(tx); receipt.Duplicate || err != nil {
		return receipt, err
	}
	thread, err := in.place(tx, a)
	if err != nil {
		return channel.Receipt{}, err
	}
	trusted := in.trusts(a, thread)
	verdict, err := in.gate(tx, a, thread, trusted)
	if err != nil {
		return channel.Receipt{}, err
	}
	if a.deliverTo, err = in.placeFor(tx, a, thread, verdict); err != nil {
		return channel.Receipt{}, err
	}
	if in.observing() {
		// With no address, nothing can be posted for it, now or later.
		a.ReplyTo, a.deliverTo = "", ""
	}
	t, err := store.AppendPacked(tx, a.trigger(thread, trusted, verdict), a.packed)
	if err != nil {
		return channel.Receipt{}, err
	}
	receipt := channel.Receipt{ID: t.ID, ThreadID: t.ThreadID, Woke: t.Gate == record.Wake && !in.observing()}
	if err := attach.Add(tx, t.ID, a.files); err != nil {
		return receipt, err
	}
	if err := earlier.AddFailures(tx, t, a.failed); err != nil {
		return receipt, err
	}
	if err := a.remember(tx, t, verdict); err != nil {
		return receipt, err
	}
	if trusted && t.Kind.IsRequest() && a.Gate == record.Wake {
		if err := store.ResetRounds(tx, thread.ID); err != nil {
			return receipt, err
		}
	}
	if a.MayConflict {
		if err := crew.RecheckPulls(tx, thread.Repo); err != nil {
			return receipt, err
		}
	}
	if a.facts, err = factsOf(tx, a, thread); err != nil {
		return receipt, err
	}
	waits, err := in.hold(tx, a, t, verdict)
	if err == nil && !waits {
		err = in.deliver(tx, a, thread, t, verdict)
	}
	if err != nil || !trusted {
		return receipt, err
	}
	return receipt, outbox.TellOfLeaks(tx, t.ID, a.leaks)
}

func (a arrival) trigger(thread record.Thread, trusted bool, v verdict) record.Trigger {
	t := record.Trigger{
		ThreadID: thread.ID, Kind: a.Kind, Source: a.Source, Author: a.Author, Outside: !trusted,
		Summary: a.Summary, Text: a.Text, URL: a.URL, Commit: a.Commit, Gate: v.gate, GateReason: v.why, Workspace: a.workspace,
		DeliverTo: a.deliverTo,
	}
	// News of a pull request or an issue repeats its title and its description.
	sort, _, _ := strings.Cut(string(a.Kind), "_")
	t.SecondHand = a.secondHand || thread.SecondHand && (sort == "pr" || sort == "mr" || sort == "issue")
	if a.ReplyTo != "" {
		t.ReplyTo = record.Address{Channel: cmp.Or(a.replyChannel, a.Source), To: a.ReplyTo}
	}
	return t
}

func eventKey(source, key string) string { return store.Fingerprint("event", source, key) }

// repeat returns the first receipt of an event that has been here before.
func (a arrival) repeat(r store.Reader) (channel.Receipt, error) {
	if a.Key == "" {
		return channel.Receipt{}, nil
	}
	earlier, err := store.Occurred(r, eventKey(a.Source, a.Key))
	if err != nil || earlier.TriggerID == "" {
		return channel.Receipt{}, err
	}
	if earlier.Fingerprint != a.fingerprint {
		return channel.Receipt{}, record.Invalid("this idempotency key belongs to %s, which was another message; use a fresh key",
			earlier.TriggerID)
	}
	t, err := store.Trigger(r, earlier.TriggerID)
	return channel.Receipt{ID: t.ID, ThreadID: t.ThreadID, Duplicate: true}, err
}

func (a arrival) remember(tx *store.Tx, t record.Trigger, v verdict) error {
	if a.WakeKey != "" && t.Gate == record.Wake {
		if err := store.MarkOccurred(tx, a.wakeKey(v), store.Occurrence{TriggerID: t.ID}); err != nil {
			return err
		}
	}
	if a.Key == "" {
		return nil
	}
	return store.MarkOccurred(tx, eventKey(a.Source, a.Key), store.Occurrence{TriggerID: t.ID, Fingerprint: a.fingerprint})
}
