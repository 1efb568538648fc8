package jobs

import (
	"slices"
	"strings"
	"testing"
)

// waiting makes ready entries. An ID's first letter is its caller.
func waiting(ids string) (all []entry) {
	for id := range strings.FieldsSeq(ids) {
		all = append(all, entry{state: Queued, id: id, caller: id[:1], ready: true})
	}
	return all
}

func idsOf(all []entry) string {
	var ids []string
	for _, e := range all {
		ids = append(ids, e.id)
	}
	return strings.Join(ids, " ")
}

func TestCallersTakeTurnsAtOneSlot(t *testing.T) {
	q, all := queue{slots: 1}, waiting("a1 a2 a3 a4 b1 b2 c1")
	var order []entry
	for len(all) > 0 {
		started := q.next(all)
		order = append(order, started...)
		all = slices.DeleteFunc(all, func(e entry) bool { return e.id == started[0].id })
	}
	if got := idsOf(order); got != "a1 b1 c1 a2 b2 a3 a4" {
		t.Errorf("they started as %s", got)
	}
}

func TestAFreeSlotGoesToWhoHasFewest(t *testing.T) {
	all := waiting("a1 a2 a3 b1 b2 b3 c1 a4")
	all[0].state, all[1].state, all[6].ready, all[7].quick = Sent, Running, false, true
	for slots, want := range map[int]string{1: "a4", 2: "a4", 4: "a4 b1 b2", 9: "a4 b1 b2 a3 b3"} {
		if got := idsOf((&queue{slots: slots}).next(all)); got != want {
			t.Errorf("with %d slots, %s started; want %s", slots, got, want)
		}
	}
}
