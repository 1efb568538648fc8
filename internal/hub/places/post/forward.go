package post

import (
	"fmt"
	"unicode/utf8"

	"earshot/internal/hub/approvals"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Forward repeats a stored Trigger in a place or, if the delivery is held, asks for approval of that.
func (o *Office) Forward(tx *store.Tx, t record.Trigger, d outbox.Delivery) error {
	place, err := places.Get(tx, o.Config.Now(), d.Place)
	if err != nil {
		return err
	}
	text, err := store.Text(tx, t)
	if err != nil {
		return err
	}
	if d.Held {
		return ask(tx, t, place, text)
	}
	m := outbox.Message{Kind: t.Kind, Author: t.Author, Text: text, Summary: t.Summary, SecondHand: t.SecondHand}
	return place.Repeat(tx, t.ID, m, t.PrivateTo)
}

func ask(tx *store.Tx, t record.Trigger, place places.Place, text string) error {
	summary := fmt.Sprintf("Post %s to %s, which an agent chose after reading outside content", t.ID, describe(place))
	if utf8.RuneCountInString(summary+text) > approvals.MaxSummary-2 {
		summary += ". This is only its start; read all of it with `earshot recall " + t.ID + "`"
	}
	_, err := approvals.Request(tx, approvals.Ask{
		Trigger: t.ID, Place: place.Name, Fingerprint: t.ID + " " + place.Name, Summary: summary + ": " + text,
	})
	return err
}
