package router

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// An outcome is a decision as it was carried out, and what the Router is told of that.
type outcome struct{ action, worker, text string }

func (ro *Role) act(tx *store.Tx, a agent.Agent, t record.Trigger, d decision) (done outcome, err error) {
	said := strings.TrimSpace(d.Text) != ""
	if ro.Config.Now().Gate.Observing() {
		if done, only, err := observe(tx, t, d); only || err != nil {
			return done, err
		}
	}
	if d.Action == "start" || d.Action == "attach" {
		if err := cmp.Or(stillWanted(tx, t), d.noCode); err != nil {
			return done, err
		}
	}
	switch d.Action {
	case "ignore":
		return outcome{d.Action, "", "ignored"}, nil
	case "reply":
		if done = (outcome{d.Action, "", "decided"}); !said {
			err = record.Invalid(`reply needs "text"`)
		}
	case "start":
		done, err = ro.start(tx, t, d)
	case "attach", "stop":
		done, err = attachOrStop(tx, a, t, d)
	default:
		err = record.Invalid("%q is not an action; use reply, start, attach, stop or ignore", record.Line(d.Action, 40))
	}
	if err == nil && done.worker != "" {
		done.text, err = deliver(tx, done, t, d.delivery)
	}
	if err != nil || !said {
		return done, err
	}
	sent, err := reply(tx, t, d)
	if err != nil {
		return done, err
	}
	fate, err := outbox.FateOf(tx, ro.Config.Now(), sent)
	done.text += " (your reply " + sent.ID + " " + fate.Words + ")"
	return done, err
}

// maxHandBacks is how many Workers may decline one Trigger. Each hand-back wakes
// the Router, so without a bound the two could pass it to and fro for ever.
const maxHandBacks = 3

func stillWanted(r store.Reader, t record.Trigger) error {
	declined, err := store.LinkedTo(r, t.ID, store.HandedBack)
	if len(declined) >= maxHandBacks {
		return record.Conflict("%d Workers have handed this back; reply, and ask the person what they want done", len(declined))
	}
	return err
}

// observe records a decision in place of carrying it out. A person at the
// terminal still gets an answer, and can still stop a Worker.
func observe(tx *store.Tx, t record.Trigger, d decision) (_ outcome, only bool, _ error) {
	would := map[string]string{
		"reply": "reply: " + d.Text, "start": "start a Worker: " + d.Task,
		"attach": "give it to " + d.Worker, "stop": "stop " + d.Worker,
	}[d.Action]
	if would == "" || t.Source == intake.LocalSource && (d.Action == "reply" || d.Action == "stop") {
		return outcome{}, false, nil
	}
	done := outcome{intake.Would + d.Action, "", "recorded and not carried out, as Earshot is only observing"}
	return done, true, intake.Observe(tx, t, "The Router would "+would, d.exposed)
}

func reply(tx *store.Tx, t record.Trigger, d decision) (record.Trigger, error) {
	m := outbox.Answer(t, record.KindReply, mailbox.RouterRole, d.Text)
	m.SecondHand = d.exposed
	if d.Action == "reply" {
		m = diverted(m, t, d.delivery)
	}
	return outbox.Post(tx, m)
}

func (ro *Role) start(tx *store.Tx, t record.Trigger, d decision) (outcome, error) {
	if strings.TrimSpace(d.Task) == "" {
		return outcome{}, record.Invalid(`start needs "task"`)
	}
	profiles := ro.Config.Now().Workers
	if _, known := profiles[d.Profile]; !known && d.Profile == "default" {
		d.Profile = ""
	} else if !known && d.Profile != "" {
		return outcome{}, record.Invalid("there is no profile %q; leave it out, or use one of: %s",
			record.Line(d.Profile, 40), strings.Join(append(slices.Sorted(maps.Keys(profiles)), "default"), ", "))
	}
	if _, err := runners.Pick(tx, cmp.Or(t.Workspace, d.Workspace), ""); err != nil && !errors.Is(err, link.ErrAway) {
		return outcome{}, err
	}
	apart, err := standsApart(tx, t, d)
	if err != nil {
		return outcome{}, err
	}
	w, attached, err := crew.Start(tx, crew.Order{
		Origin: t, Task: d.Task, Profile: d.Profile, Workspace: record.Storable(d.Workspace), FollowUp: d.FollowUp, SecondHand: d.exposed,
		From: d.code, Apart: apart, Share: d.share,
	})
	if attached {
		return outcome{"attach", w.ID, "no new Worker: given to " + w.ID + ", which owns this Thread"}, err
	}
	if err != nil {
		return outcome{}, err
	}
	waits, err := runnerWait(tx, w, d.code)
	return outcome{"start", w.ID, "started " + w.ID + waits}, err
}

// runnerWait says so if a new Worker has to wait for its runner.
func runnerWait(r store.Reader, w record.Worker, from crew.From) (string, error) {
	thread, err := store.Thread(r, w.ThreadID)
	if err != nil {
		return "", err
	}
	place, err := runners.Pick(r, w.Workspace, cmp.Or(from.Repo, thread.Repo))
	if errors.Is(err, link.ErrAway) {
		return ", which waits for a runner to connect", nil
	} else if err != nil {
		return "", err
	}
	runner, err := runners.Named(r, place.Runner)
	if err != nil || runner.Connected {
		return "", err
	}
	return ", which waits: the runner " + runnerLine(runner), nil
}

// attachOrStop attaches a Trigger to an existing Worker, or stops that Worker.
func attachOrStop(tx *store.Tx, a agent.Agent, t record.Trigger, d decision) (outcome, error) {
	if d.Worker == "" {
		return outcome{}, record.Invalid(`%s needs "worker"`, d.Action)
	}
	w, err := store.Visible(tx, a.Viewer, record.WorkerPrefix, d.Worker, crew.Get)
	if err != nil {
		return outcome{}, err
	}
	if d.Action == "stop" {
		return outcome{"stop", w.ID, "stopped " + w.ID}, crew.Stop(tx, w, "in answer to "+t.ID)
	}
	return outcome{"attach", w.ID, "given to " + w.ID}, attach(tx, w, t, d)
}

func attach(tx *store.Tx, w record.Worker, t record.Trigger, d decision) error {
	if t.PrivateTo != w.PrivateTo {
		return record.Forbidden("%s is shared and this message is private; start a Worker for it instead", w.ID)
	}
	declined, err := crew.Declined(tx, w.ID, t.ID)
	if err != nil {
		return err
	}
	if declined {
		return record.Conflict("%s handed this back; reply, or start another Worker", w.ID)
	}
	if err := crew.Join(tx, w, t.ThreadID); err != nil {
		return err
	}
	return crew.Ask(tx, w, crew.Order{Origin: t, Task: d.Task, From: d.code, SecondHand: d.exposed && d.Task+d.Text+d.From != ""})
}
