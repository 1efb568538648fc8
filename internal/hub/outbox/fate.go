package outbox

import (
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Fate is what becomes of a message, as far as is known when it is stored.
type Fate struct {
	// Words finish a sentence about it, for a model: "trg_… is posted".
	Words string
	// Capped says that it is past the cap on replies.
	Capped bool
}

// FateOf tells the fate of a message that this write has posted. Without a
// configuration, it says no more than where the message is queued.
func FateOf(r store.Reader, cfg *config.Config, t record.Trigger) (Fate, error) {
	queued, err := store.All(r, scanDelivery, `SELECT `+deliveryColumns+` FROM outbox WHERE state = 'pending' AND record_id = $1
		ORDER BY seq`, t.ID)
	if err != nil {
		return Fate{}, err
	}
	if len(queued) == 0 {
		return fateInThread(r, t)
	}
	p := queued[0]
	if p.isForward() {
		return Fate{Words: fateOfForwards(queued)}, nil
	}
	if cfg != nil && !cfg.HasChannel(p.To.Channel) {
		return Fate{Words: "is stored, but reaches nobody: " + p.To.Channel + " is not set up"}, nil
	}
	if cfg != nil {
		if left, err := allowance(r, cfg, p); left <= 0 || err != nil {
			return Fate{"is stored, but not posted: there have been too many replies there within an hour", true}, err
		}
	}
	return Fate{Words: "is queued for " + p.To.Channel}, nil
}

func fateInThread(r store.Reader, t record.Trigger) (Fate, error) {
	if t.Kind == record.KindPartReport || t.Kind == record.KindPartProgress {
		return Fate{Words: "goes to the Worker that gave you the task, and to no person"}, nil
	}
	thread, err := store.Thread(r, t.ThreadID)
	if thread.Key == store.ChatKey || strings.HasPrefix(thread.Key, store.TopicPrefix) {
		return Fate{Words: "is posted"}, err // people read these through the API
	}
	return Fate{Words: "is stored, but reaches no channel: nothing can be posted where this came from"}, err
}

func fateOfForwards(queued []delivery) string {
	var parts []string
	for _, p := range queued {
		if p.To.Channel == toHeldPlace {
			parts = append(parts, "goes to "+p.Place+" only if a person approves")
		} else {
			parts = append(parts, "is queued for "+p.Place)
		}
	}
	return strings.Join(parts, ", and ")
}
