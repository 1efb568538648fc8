package intake

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// A service waits only seconds for its acknowledgement, and a download can take
// longer. So a Trigger with uploads is stored at once, and held back from the
// mailboxes until its files are in. Later messages in its Thread wait behind it, or
// "never mind" could come before the task.

const (
	heldTopic store.Topic = "held"
	// maxDownloading bounds the Triggers whose files are in memory.
	maxDownloading = 8
)

type held struct {
	triggerID, rule, branch, change, facts string
}

// hold reports whether a Trigger must wait for files, its own or an earlier one's.
func (in *Intake) hold(tx *store.Tx, a arrival, t record.Trigger, v verdict) (bool, error) {
	switch {
	case len(a.Uploads) > 0 && t.Gate == record.StoreOnly:
		return false, attach.Add(tx, t.ID, attach.Prepare(in.Secrets.Scrubber(), passedOver(a.Uploads, t)))
	case len(a.Uploads) > 0:
	case t.Gate == record.StoreOnly || !a.Kind.IsRequest() && a.Change.Withdraws == nil || a.Source == LocalSource:
		return false, nil
	default:
		if behind, err := store.Exists(tx, `SELECT 1 FROM held_triggers WHERE thread_id = $1`, t.ThreadID); !behind || err != nil {
			return false, err
		}
	}
	uploads, rule := "", ""
	if len(a.Uploads) > 0 {
		encoded, _ := json.Marshal(a.Uploads) // They have only strings and numbers.
		uploads = string(encoded)
	}
	if v.rule != nil {
		rule = v.rule.Name
	}
	change, _ := json.Marshal(a.named()) // It has only strings and a flag.
	tx.Hint(heldTopic)
	return true, tx.Exec(`INSERT INTO held_triggers (trigger_id, thread_id, seq, created, rule, branch, uploads, item_change, facts)
		VALUES ($1, $2, $3, now_ms(), $4, $5, $6, $7, $8)`,
		t.ID, t.ThreadID, t.Seq, rule, a.Branch, uploads, tx.Redact(string(change)), record.JoinKinds(a.facts))
}

// ReleaseHeld downloads the files of held Triggers and delivers them, until ctx
// ends. It runs in one hub at a time.
func (in *Intake) ReleaseHeld(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	var busy sync.Map
	slots := make(chan struct{}, maxDownloading)
	in.DB.Work(ctx, heldTopic, func(ctx context.Context) (time.Duration, error) {
		waiting, err := store.Column[string](in.DB.Read(ctx), `SELECT trigger_id FROM held_triggers WHERE uploads <> '' ORDER BY created, seq`)
		for _, id := range waiting {
			if _, begun := busy.Load(id); begun || len(slots) == cap(slots) {
				continue
			}
			slots <- struct{}{}
			busy.Store(id, true)
			running.Go(func() {
				if err := in.storeFiles(ctx, id); err != nil && ctx.Err() == nil {
					slog.Error("a message's files could not be stored; trying again", "trigger", id, "error", err)
					sleep.For(ctx, downloadTime)
				}
				busy.Delete(id)
				<-slots
				in.DB.Hint(heldTopic)
			})
		}
		return store.SlowPoll, errors.Join(err, in.releaseFirst(ctx))
	})
}

// storeFiles downloads a held Trigger's uploads, which leaves it only its turn to wait for.
func (in *Intake) storeFiles(ctx context.Context, id string) error {
	var source, list string
	err := store.Scan(in.DB.Read(ctx), []any{&source, &list}, `SELECT t.source, h.uploads
		FROM held_triggers h JOIN triggers t ON t.id = h.trigger_id WHERE h.trigger_id = $1 AND NOT t.forgotten`, id)
	if err != nil {
		return err
	}
	var uploads []channel.Upload
	_ = json.Unmarshal([]byte(list), &uploads) // One that was forgotten has none.
	files := attach.Prepare(in.Secrets.Scrubber(), download(ctx, channel.As[channel.Downloader](&in.Channels, source), uploads))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return in.DB.Write(ctx, func(tx *store.Tx) error {
		first, err := tx.Changed(`UPDATE held_triggers SET uploads = '' WHERE trigger_id = $1 AND uploads <> ''`, id)
		if !first || err != nil {
			return err
		}
		if err := attach.Add(tx, id, files); err != nil {
			return err
		}
		return outbox.TellOfLeaks(tx, id, files.Leaks)
	})
}

// releaseFirst delivers, exactly once, the first held Trigger of each Thread if its files are in.
func (in *Intake) releaseFirst(ctx context.Context) error {
	scan := store.Fields(func(h *held) []any { return []any{&h.triggerID, &h.rule, &h.branch, &h.change, &h.facts} })
	due, err := store.All(in.DB.Read(ctx), scan, `SELECT trigger_id, rule, branch, item_change, facts FROM held_triggers h
		WHERE uploads = '' AND NOT EXISTS (SELECT 1 FROM held_triggers e WHERE e.thread_id = h.thread_id AND e.seq < h.seq)
		ORDER BY created, seq`)
	for _, h := range due {
		err = errors.Join(err, in.DB.Write(ctx, func(tx *store.Tx) error {
			tx.Hint(heldTopic)
			if first, err := tx.Changed(`DELETE FROM held_triggers WHERE trigger_id = $1`, h.triggerID); !first || err != nil {
				return err
			}
			t, err := store.Trigger(tx, h.triggerID)
			if err != nil || t.Forgotten {
				return err
			}
			return in.deliverHeld(tx, h, t)
		}))
	}
	return err
}

// deliverHeld goes by the Thread as it is now, since it may have got an owner meanwhile.
func (in *Intake) deliverHeld(tx *store.Tx, h held, t record.Trigger) error {
	thread, err := store.Thread(tx, t.ThreadID)
	if err != nil {
		return err
	}
	var v verdict
	rules := in.Config.Now().Gate.Rules
	if i := slices.IndexFunc(rules, func(rule config.GateRule) bool { return rule.Name == h.rule }); i >= 0 && h.rule != "" {
		v.rule = &rules[i]
	}
	a := arrival{Event: channel.Event{Branch: h.branch}, facts: record.SplitKinds(h.facts)}
	_ = json.Unmarshal([]byte(h.change), &a.Change) // One from an older release has none.
	err = tx.Try(func() error { return in.deliver(tx, a, thread, t, v) })
	if err == nil {
		return nil
	}
	// It has been acknowledged, so there is nobody left to refuse it to.
	return spread(tx, thread, t, "", "It could not go straight to a Worker: "+record.Line(tx.Redact(err.Error()), record.MaxSummary))
}
