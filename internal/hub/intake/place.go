package intake

import (
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// placeFor returns where the answer to an event goes: by its schedule, else its rule, else its hook.
func (in *Intake) placeFor(r store.Reader, a arrival, thread record.Thread, v verdict) (string, error) {
	cfg := in.Config.Now()
	switch {
	case v.gate != record.Wake:
		return "", nil
	case a.deliverTo != "":
		return a.deliverTo, nil
	case v.rule == nil || v.rule.DeliverTo == "":
		return cfg.Hooks[a.Source].DeliverTo, nil
	}
	// Whoever wrote the rule cannot ask on behalf of a private Thread's readers.
	place, err := places.Get(r, cfg, v.rule.DeliverTo)
	if record.Refused(err) || err == nil && !place.Holds(thread.PrivateTo) {
		return "", nil
	}
	return place.Name, err
}
