package intake_test

import (
	"errors"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func said(key, room, author string) channel.Event {
	return channel.Event{Source: "slack", Kind: record.KindMessage, Thread: channel.Thread{Key: key, Room: room}, Author: author, Text: "Hello.", Gate: record.Wake}
}

func TestARoomIsSharedByItsMembersAlone(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		first, second := s.submit(said("slack:C1:1", "slack:C1", "USAM")), s.submit(said("slack:C1:1", "slack:C1", "UANN"))
		s.expect(second, "wake router:room:slack:C1")
		if first.ThreadID != second.ThreadID {
			t.Errorf("two members' words are in %s and %s", first.ThreadID, second.ThreadID)
		}
		for _, viewer := range []store.Viewer{"", "ann", "sam", "room:slack:C2"} {
			if err := store.Check(s.read(), viewer, first.ID); !errors.Is(err, record.ErrNotFound) {
				t.Errorf("for %q: %v", viewer, err)
			}
		}
		s.submit(said("slack:C2:1", "", "USAM"))
		if receipt, err := s.Submit(t.Context(), said("slack:C2:1", "slack:C2", "USAM")); err == nil {
			t.Errorf("a room's event joined a shared Thread as %s", receipt.ID)
		}
	})
}

func TestSecludingMovesARoomsWorkAndNothingElse(t *testing.T) {
	onBoth(t, "", func(t *testing.T, s scene) {
		asked, other := s.submit(said("slack:C1:1", "", "USAM")), s.submit(said("slack:C11:1", "", "USAM"))
		w := s.start(asked)
		event := said("slack:events", "", "USAM")
		event.Summary, event.Gate = "topic in C1", record.StoreOnly
		stray := s.submit(event)
		for range 2 {
			if err := s.Seclude(t.Context(), channel.Seclusion{Room: "slack:C1", StrayKey: "slack:events", StraySuffix: " in C1"}); err != nil {
				t.Fatal(err)
			}
		}
		for _, id := range []string{asked.ID, asked.ThreadID, w.ID, stray.ID} {
			if outside, inside := store.Check(s.read(), "ann", id), store.Check(s.read(), "room:slack:C1", id); outside == nil || inside != nil {
				t.Errorf("%s: for the owner %v, and for the room %v", id, outside, inside)
			}
		}
		s.expect(asked, "wake router:room:slack:C1, wake "+w.ID)
		s.expect(other, "wake router")
		for _, e := range must(store.Events(s.read(), "ann", store.Span{Limit: 100})).Items {
			if e.ID != other.ID {
				t.Errorf("the owner's events have %+v", e)
			}
		}
	})
}
