package intake

import (
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxIgnoredAlerts keeps a flood of strangers from becoming a flood of alerts.
const maxIgnoredAlerts = 10

// deliver puts a Trigger in the mailboxes that its gate calls for.
func (in *Intake) deliver(tx *store.Tx, a arrival, thread record.Thread, t record.Trigger, v verdict) (err error) {
	switch {
	// Anyone's merge, close or push counts here: it can only end work.
	case a.StandDown:
		err, thread.Owner = in.standDown(tx, thread, t), ""
	case (a.Green || a.Unread != "") && !t.Outside && !thread.Closed && thread.Head == t.Commit && !in.observing():
		err = crew.Green(tx, t, a.Unread)
	case a.Change.Withdraws != nil && !t.Outside && !in.observing():
		err = crew.Withdraw(tx, thread, a.Change.Withdraws, t)
	}
	if err != nil {
		return err
	}
	watcher, err := in.showWatches(tx, a, thread, t)
	switch {
	case err != nil:
		return err
	case t.Outside && v.rule == nil && a.Gate == record.Wake, t.Outside && v.rule != nil && raises(*v.rule):
		return in.tellOfIgnored(tx, a, t)
	case t.Gate == record.StoreOnly:
		return nil
	case t.Gate == record.Wake && a.command.text != "":
		return in.startCommand(tx, a.command, thread, t)
	case t.Gate == record.Wake && v.rule != nil && v.rule.Action == "start":
		return in.startRule(tx, a, thread, t, *v.rule)
	case t.Gate == record.Wake && v.rule == nil && a.Change.Task != "":
		return in.startChange(tx, a, thread, t)
	}
	if watcher != "" {
		return spread(tx, thread, t, watcher, "a watch gave it to "+watcher)
	}
	direct, choice, err := in.taker(tx, a, thread, t)
	if err != nil {
		return err
	}
	if direct != "" && in.observing() {
		return observed(tx, t, "attach", "It would go straight to "+direct+".")
	}
	if direct == "" {
		return spread(tx, thread, t, "", strings.TrimSpace(guidance(t, thread)+choice))
	}
	w, err := crew.Get(tx, direct)
	if err != nil {
		return err
	}
	if err := crew.Send(tx, w, t, ""); err != nil {
		return err
	}
	// A client that waits for the answer takes a Trigger with no decision to be the owner's.
	if a.worker == "" && w.ID != thread.Owner {
		if err := mailbox.Decide(tx, mailbox.Entry{Trigger: t}, record.Decision{Action: "attach", Worker: w.ID}); err != nil {
			return err
		}
	}
	return spread(tx, thread, t, w.ID, "went straight to "+w.ID)
}

// taker returns the Worker that a Trigger goes straight to, if any, and else what the Router has to choose from.
func (in *Intake) taker(r store.Reader, a arrival, thread record.Thread, t record.Trigger) (id, choice string, _ error) {
	if a.worker != "" || t.Gate != record.Wake {
		return a.worker, "", nil
	}
	seated, err := crew.Seated(r, thread)
	if err == nil && in.Config.Now().Router.PassesThrough() {
		id, err = crew.Taker(r, seated, t)
	}
	if len(seated) > 1 {
		choice = "\nThis Thread has several Workers; attach this to each that it concerns:"
		for _, w := range seated[max(len(seated)-crew.MaxStarts, 0):] {
			choice += "\n- " + w.ID + " " + string(w.State) + ": " + window.Task(w)
		}
	}
	return id, choice, err
}

// spread gives a Trigger to the Router and the Thread's followers. If a Worker
// has taken it, the Router is only told.
func spread(tx *store.Tx, thread record.Thread, t record.Trigger, taker, note string) error {
	if !thread.General {
		if err := crew.TellFollowers(tx, t, taker); err != nil {
			return err
		}
	}
	return mailbox.ToRouter(tx, t, t.Gate == record.Wake && taker == "", note)
}

// guidance is what the Router needs to know beyond a Trigger's summary.
func guidance(t record.Trigger, thread record.Thread) string {
	switch {
	case t.Gate != record.Wake:
		return ""
	case t.Workspace != "":
		return "Its sender chose the workspace " + t.Workspace + ", where any Worker for it starts."
	case t.Source == ScheduleSource && t.Text != t.Summary:
		return "Its whole text: " + t.Text
	case t.Kind == record.KindMessage && thread.Author == OwnAuthor && strings.HasPrefix(thread.Branch, "earshot/"):
		return "This pull request was made by " + strings.TrimPrefix(thread.Branch, "earshot/") + "."
	case t.Kind != record.KindCIFailed || thread.Repo == "":
		return ""
	case Ours(thread):
		return "This is the default branch or Earshot's own pull request."
	}
	return "This is a person's branch."
}

// Ours reports whether a Thread's code is Earshot's to fix unasked: that of the
// default branch, whose commits alone are fetched by a branch's name, or of its
// own pull request.
func Ours(thread record.Thread) bool {
	return thread.Author == OwnAuthor || strings.HasPrefix(thread.Ref, "refs/heads/")
}

func (in *Intake) tellOfIgnored(tx *store.Tx, a arrival, t record.Trigger) error {
	recent, err := outbox.RecentAlerts(tx, outbox.Ignored)
	if err != nil || recent >= maxIgnoredAlerts {
		return err
	}
	why := "from someone who is not trusted. To let them count, add them under [people] or to that channel's trusted list."
	switch listed := in.Trusts(t.Source, t.Author); {
	case listed && a.Trust == channel.Unproven:
		why = "under a trusted name, with no proof that it is theirs; `earshot gate` says why."
	case listed:
		why = "about code that someone who is not trusted had a hand in."
	}
	sender := "`earshot recall " + t.ID + "` shows who sent it."
	if isRoom(t.PrivateTo) {
		sender = "It was said in a private channel, so only its members can see who sent it."
	}
	return outbox.TellOwner(tx, outbox.Ignored, access.Handle(t.Source, t.Author),
		"%s was stored and woke nobody: it came by %s %s %s", t.ID, t.Source, why, sender)
}
