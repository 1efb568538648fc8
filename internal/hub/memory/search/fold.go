package search

import (
	"math/bits"

	"earshot/internal/record"
)

const (
	// crowd is how many records of about the same words make a routine. Fewer may
	// each say something: a timeout of 30 s, and later one of 60 s.
	crowd = 5
	// maxCompared is how many of the latest families a record is compared with.
	maxCompared = 200
)

func (c *candidate) isRoutine() bool { return c.voice == machine || len(c.similar)+1 >= crowd }

// resembles reports whether two short records share most of their words.
func (l likeness) resembles(other likeness) bool {
	var both, either int
	for i := range l.sketch {
		both += bits.OnesCount64(uint64(l.sketch[i] & other.sketch[i]))   //nolint:gosec // Only the bits count.
		either += bits.OnesCount64(uint64(l.sketch[i] | other.sketch[i])) //nolint:gosec // Likewise.
	}
	return both > 2 && both*10 >= either*6
}

// fold lets the newest of some near-duplicates stand for the rest. They must
// match the query alike, so that asking for a number finds the one that has it.
func fold(newestFirst []*candidate) {
	for _, group := range groupsOf(newestFirst) {
		for i, c := range group {
			for _, leader := range group[:i] {
				same := leader.fingerprint == c.fingerprint && leader.family == c.family || c.voice == machine && leader.family == c.family
				if leader.leader == nil && (same || len(group) >= crowd) {
					c.leader, leader.similar = leader, append(leader.similar, c)
					break
				}
			}
		}
	}
}

// groupsOf joins records that resemble each other, also by way of others: two messages from one template may share few words.
func groupsOf(all []*candidate) (groups [][]*candidate) {
	type sort struct {
		has   clauseSet
		voice voice
	}
	type family struct {
		sort
		family int64
	}
	// Each record points to an earlier one of its group, and the first to itself.
	earlier := make([]int, len(all))
	first := func(i int) int {
		for ; earlier[i] != i; i = earlier[i] {
			earlier[i] = earlier[earlier[i]]
		}
		return i
	}
	bySort, byFamily := map[sort][]int{}, map[family]int{}
	for i, c := range all {
		// Notes of the same words are each somebody's, or some workspace's.
		if earlier[i] = i; record.NotePrefix.Names(c.id) {
			continue
		}
		s := sort{c.has, c.voice}
		if kin, found := byFamily[family{s, c.family}]; found {
			earlier[i] = kin
			continue
		}
		byFamily[family{s, c.family}] = i
		for _, other := range bySort[s][max(len(bySort[s])-maxCompared, 0):] {
			if c.resembles(all[other].likeness) {
				x, y := first(i), first(other)
				earlier[max(x, y)] = min(x, y)
			}
		}
		bySort[s] = append(bySort[s], i)
	}
	groups = make([][]*candidate, len(all))
	for i, c := range all {
		groups[first(i)] = append(groups[first(i)], c)
	}
	return groups
}
