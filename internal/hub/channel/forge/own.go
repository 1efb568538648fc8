package forge

import (
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// A Deed is one change to an issue or a pull request.
type Deed struct {
	// Item is "#12" or "!12".
	Item string
	// Action is "labeled", "unlabeled", "assigned", "unassigned", "closed" or "reopened".
	Action string
	// Name is the label or the login, if the action has one.
	Name string
}

func (d Deed) subject() string { return d.Item + "/" + d.Action + "/" + strings.ToLower(d.Name) }

// An intent is a deed of ours.
type intent struct {
	// Asked is when we asked for it, by our clock. At is when it happened, by the host's.
	Asked time.Time `json:"asked,omitzero"`
	At    time.Time `json:"at,omitzero"`
}

const (
	// skew is how far the host's clock may be from ours, and a request from its effect.
	skew = 10 * time.Minute
	// blur is how far a webhook and a listing may differ on the time of one deed.
	blur = 2 * time.Second
)

// Doing runs a request whose deeds are then known as ours. With a personal token,
// nothing else tells them from its owner's.
func (m *Memory) Doing(deeds []Deed, request func() error) error {
	for _, deed := range deeds {
		m.Save("our-deed", deed.subject(), intent{Asked: time.Now()})
	}
	if m.Err != nil {
		return m.Err
	}
	err := request()
	if IsPermanent(err) {
		for _, deed := range deeds {
			m.Save("our-deed", deed.subject(), intent{})
		}
	}
	return err
}

// Did reports whether a deed of our own login, which the host dates at, was asked for through
// [Memory.Doing]. One request accounts for one deed, however often that is reported.
func (m *Memory) Did(deed Deed, at time.Time) bool {
	var known intent
	m.Load("our-deed", deed.subject(), &known)
	if !known.At.IsZero() {
		return at.Sub(known.At).Abs() <= blur
	}
	if known.Asked.IsZero() || at.Sub(known.Asked).Abs() > skew {
		return false
	}
	m.Save("our-deed", deed.subject(), intent{At: at})
	return true
}

// EchoIfOurs makes an echo of an event in which our own login closed or reopened an issue, if that was Earshot.
// The tool has dealt with the Workers there, and the one that called it has yet to report.
func (m *Memory) EchoIfOurs(event *channel.Event, deed Deed, at time.Time, bot bool) {
	if bot || m.Did(deed, at) {
		event.Trust, event.Gate, event.Why, event.Echo, event.StandDown = channel.Trusted, record.StoreOnly, "our own change", true, false
		event.Summary, event.Body = fmt.Sprintf("Earshot %s issue %s in %s", deed.Action, deed.Item, event.Thread.Repo), nil
	}
}
