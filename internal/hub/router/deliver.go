package router

import (
	"slices"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// deliveryFor returns the place that a decision adds to the Trigger's own, if it does and may.
func (ro *Role) deliveryFor(r store.Reader, call *agent.Call, t record.Trigger, d decision) (outbox.Delivery, error) {
	cfg := ro.Config.Now()
	// A model may repeat where the answer goes anyway.
	own := d.DeliverTo == t.ThreadID || t.DeliverTo != "" && (d.DeliverTo == t.DeliverTo || cfg.PlaceNamed(d.DeliverTo) == t.DeliverTo)
	if d.DeliverTo == "" || own || d.Action == "ignore" || d.Action == "stop" || cfg.Gate.Observing() {
		return outbox.Delivery{}, nil
	}
	name, err := places.Chosen(r, cfg, call.Agent, call.Step, d.DeliverTo)
	return outbox.Delivery{Place: name, Held: d.exposed}, err
}

// deliver has a Worker's report go to a place, if there is one, and adds that to what the Router is told.
func deliver(tx *store.Tx, done outcome, t record.Trigger, to outbox.Delivery) (string, error) {
	if to.Place == "" {
		return done.text, nil
	}
	text := done.text + "; its report will go to " + to.Place
	if to.Held {
		text += " if a person approves of it, as you have read outside content"
	}
	return text, crew.DeliverTo(tx, done.worker, t.ID, to)
}

// diverted sends a reply to the place that the Router chose, and to the Trigger's own. A person is answered where they asked.
func diverted(m outbox.Message, t record.Trigger, chosen outbox.Delivery) outbox.Message {
	m.Deliveries = []outbox.Delivery{chosen}
	if t.Kind != record.KindMessage {
		m.Deliveries = append(m.Deliveries, crew.DeliveryOf(t))
	}
	m.Deliveries = slices.DeleteFunc(m.Deliveries, func(d outbox.Delivery) bool { return d.Place == "" })
	if len(m.Deliveries) > 0 && t.Kind != record.KindMessage {
		m.To = record.Address{}
	}
	return m
}
