package intake

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxKey keeps a sender's own key within what an index takes.
const maxKey = 500

// place returns the event's Thread, made or brought up to date.
func (in *Intake) place(tx *store.Tx, a arrival) (record.Thread, error) {
	if a.threadID != "" {
		return store.Thread(tx, a.threadID)
	}
	privateTo, sender := in.privacy(a)
	keyOf := func(key string) string {
		if key = store.PrivateKey(sender, record.Storable(key)); len(key) > maxKey {
			return store.Fingerprint(key)
		}
		return key
	}
	var thread record.Thread
	var err error
	for _, key := range append(slices.Clip(a.Thread.Prefer), a.Thread.Key) {
		if thread, err = store.ThreadByKey(tx, keyOf(key)); thread.ID != "" || err != nil {
			break
		}
	}
	if thread.ID != "" && thread.PrivateTo == "" && a.Thread.Room != "" {
		return thread, errShared
	}
	if err != nil {
		return thread, err
	}
	title := thread.Title
	if thread.ID == "" {
		if thread, err = in.create(tx, a, keyOf(a.Thread.Key), privateTo); err != nil {
			return thread, err
		}
	}
	if thread, err = in.update(tx, a, thread, title); err != nil {
		return thread, err
	}
	return thread, store.ForEach(a.Thread.Claims, func(key string) error { return store.Claim(tx, thread.ID, keyOf(key)) })
}

// privacy returns who may read a private event, and whose Threads it may join.
// A stranger's are shown to the owner, but are never the owner's own Threads.
func (in *Intake) privacy(a arrival) (privateTo, sender string) {
	if a.Thread.Room != "" {
		// A room's keys are its own already, whoever writes there.
		return store.RoomPrefix + a.Thread.Room, ""
	}
	if !a.Thread.Private {
		return "", ""
	}
	if person, known := in.People.Find(a.Source, a.Author); known && a.Trust != channel.Unproven {
		return person.Name, person.Name
	}
	return in.People.Owner().Name, "stranger " + access.Handle(a.Source, a.Author)
}

func (in *Intake) create(tx *store.Tx, a arrival, key, privateTo string) (record.Thread, error) {
	return store.CreateThread(tx, record.Thread{
		ID: a.Thread.ID, Key: key, Title: cmp.Or(a.Thread.Title, a.Summary), General: a.Thread.General, PrivateTo: privateTo,
		// A comment on a commit says nothing of who wrote the commit.
		Outside: !in.trusts(a, record.Thread{}) || a.Kind == record.KindMessage && a.Thread.Head != "",
		Repo:    a.Thread.Repo, Branch: a.Thread.Branch, Head: a.Thread.Head, Ref: a.Thread.Ref, Base: a.Thread.Base,
	})
}

// update takes over what an event knows better about its Thread.
func (in *Intake) update(tx *store.Tx, a arrival, before record.Thread, oldTitle string) (_ record.Thread, err error) {
	t, news := before, a.Thread
	cleared := in.clears(a, t)
	if news.Author != "" {
		// On our own pull request, this is whoever else has had a hand in it.
		t.Outside = news.Author != OwnAuthor && !in.Trusts(a.Source, news.Author)
		if t.Author != OwnAuthor {
			t.Author = news.Author
		}
	} else if cleared {
		t.Outside = false
	}
	if (news.Author != "" || cleared && before.Outside) && !t.Forgotten {
		t.Title = cmp.Or(news.Title, t.Title)
	}
	if cleared && t.Branch == "" && news.Branch != "" {
		t.Branch, t.Ref = news.Branch, cmp.Or(news.Ref, t.Ref)
	}
	if news.Head != "" && (news.Moved || t.Head == "") {
		t.Head, t.Branch, t.Ref = news.Head, cmp.Or(news.Branch, t.Branch), cmp.Or(news.Ref, t.Ref)
	}
	if news.Base != "" && (news.Moved || t.Base == "") {
		t.Base = news.Base
	}
	if news.Closed != nil {
		t.Closed = *news.Closed
	}
	// A new title is second-hand if it is that of a marked Worker's pull request.
	if worker, ours := strings.CutPrefix(t.Branch, "earshot/"); ours && t.Title != oldTitle {
		if t.SecondHand, err = crew.Marked(tx, worker); err != nil {
			return t, err
		}
	}
	if reflect.DeepEqual(t, before) {
		return t, nil
	}
	return t, store.UpdateThread(tx, t)
}

// clears reports whether an event vouches for a Thread whose author is not
// known, which a stranger's noise may have made. Where the Thread has code, only
// a result for that very commit can.
func (in *Intake) clears(a arrival, t record.Thread) bool {
	switch {
	case t.Author != "" || a.Echo || !in.trusts(a, t):
		return false
	case t.Head == "":
		return a.Thread.Title != ""
	}
	return a.Trust != channel.ByAuthor && a.Commit == t.Head
}

// Place returns the Thread that a channel describes, made or brought up to date
// with no event. Its Author may be [OwnAuthor].
func (in *Intake) Place(tx *store.Tx, source string, thread channel.Thread) (record.Thread, error) {
	return in.place(tx, in.redacted(channel.Event{Source: source, Thread: thread, Trust: channel.Unproven}))
}
