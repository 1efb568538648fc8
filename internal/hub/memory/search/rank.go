package search

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A search looks around its best maxSeeds matches, and reads its best maxReadings and maxLogs.
	maxSeeds, maxReadings, maxLogs = 60, 30, 8
	// A document with more than longLength words may hold all of a query's by chance.
	usualLength, longLength = 20, 150

	// What a colleague says has the weight 1. A bare question seldom holds the answer, and
	// a query that names an author is mostly after that author's words.
	strangerWeight, machineWeight, questionWeight, namedWeight = 0.7, 0.55, 0.8, 1.5
	// Each machine's hit counts for less than the last, so that one exact line of a log
	// can lead, and many cannot bury what a person said.
	machineFade = 0.8
	// lengthShare is BM25's b. A word counts for more if the talk around has it
	// too, and if it is in the passage that matches best.
	lengthShare, echoShare, togetherShare = 0.2, 0.3, 0.1
	// A record with none of the words is a hit only with this share of the best score.
	leastShare = 0.1
)

// A scored document has a higher score the better it matches.
type scored struct {
	doc   int64
	score float64
}

func best(all []scored, limit int) []scored {
	slices.SortFunc(all, func(x, y scored) int { return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(y.doc, x.doc)) })
	return all[:min(len(all), limit)]
}

func sum(weights []float64, of clauseSet) (total float64) {
	for i, weight := range weights {
		if of.has(i) {
			total += weight
		}
	}
	return total
}

// byWords ranks the candidates for one phrasing, in three rounds that each learn more about fewer.
func (h *hunt) byWords(asked clauseSet) []scored {
	score := func(c *candidate) float64 { return h.score(c, asked) }
	h.overhear()
	for _, s := range h.ranked(maxSeeds, score) {
		h.surround(h.candidates[s.doc])
	}
	h.overhear()
	long := h.ranked(maxLogs, func(c *candidate) float64 {
		if c.length < longLength {
			return 0
		}
		return sum(h.rarity, c.has&asked)
	})
	for _, s := range append(long, h.ranked(maxReadings, score)...) {
		h.read(h.candidates[s.doc])
	}
	all, fade := h.ranked(len(h.candidates), score), 1.0
	for i, s := range all {
		if h.candidates[s.doc].isRoutine() {
			all[i].score, fade = s.score*fade, max(fade*machineFade, 0.25)
		}
	}
	all = best(all, MaxResults)
	return slices.DeleteFunc(all, func(s scored) bool { return h.candidates[s.doc].has&asked == 0 && s.score < leastShare*all[0].score })
}

func (h *hunt) ranked(limit int, score func(*candidate) float64) (all []scored) {
	for _, c := range h.candidates {
		if c.leader != nil || !h.passes(c) {
			continue
		}
		if s := score(c); s > 0 {
			all = append(all, scored{c.doc, s})
		}
	}
	return best(all, limit)
}

// score is BM25 with each word counted once, to which a message's surroundings add.
func (h *hunt) score(c *candidate, asked clauseSet) float64 {
	// What is said again and again is not found by its neighbours alone.
	if c.has == 0 && c.repeats {
		return 0
	}
	rarities := h.talkRarity
	if c.isRoutine() {
		rarities = h.rarity
	}
	own, sources := 1/(1-lengthShare+lengthShare*math.Sqrt(float64(c.length)/usualLength)), h.sourcesOf(c)
	var matched float64
	for i, rarity := range rarities {
		switch around := sources.weightOf(i); {
		case !asked.has(i):
		case c.has.has(i):
			matched += rarity * (own + echoShare*around)
		default:
			matched += rarity * around
		}
	}
	if c.reading == nil {
		return h.weightOf(c) * covering(matched, sum(rarities, asked))
	}
	together := c.reading.together & asked
	// One line of a long log that has it all is as good as a short event that does.
	return max(h.weightOf(c)*covering(matched+togetherShare*sum(rarities, together), sum(rarities, asked)),
		routineWeight(c)*covering(sum(h.rarity, together), sum(h.rarity, asked)))
}

func (h *hunt) weightOf(c *candidate) (weight float64) {
	switch weight = 1; {
	case c.isRoutine():
		weight = routineWeight(c)
	case c.voice == stranger:
		weight = strangerWeight
	case c.asks && c.length < usualLength:
		weight = questionWeight
	}
	if h.named[c.author] {
		weight *= namedWeight
	}
	return weight
}

// routineWeight falls with repeats: the more often a thing is said, the less it says.
func routineWeight(c *candidate) float64 {
	return machineWeight / (1 + math.Log10(float64(1+len(c.similar)))/2)
}

// covering favours a match of all that was asked over a weightier voice that matches a part.
func covering(matched, asked float64) float64 { return matched * math.Sqrt(matched/asked) }

// byMeaning ranks the nearest documents, best first, and the messages that follow the best of them.
func (h *hunt) byMeaning(near []scored) []scored {
	const lenders, margin = 10, 0.05
	own, borrowed := map[*candidate]float64{}, map[*candidate]float64{}
	for i, s := range near {
		c := h.candidates[s.doc]
		if c == nil {
			continue // it has just been erased
		}
		// Similarities lie close together, so what counts is the lead over the last.
		lead := s.score - near[len(near)-1].score + margin
		if c = cmp.Or(c.leader, c); i < lenders && !c.isRoutine() {
			h.surround(c)
			if next := c.after; next != nil {
				borrowed[next] = max(borrowed[next], lead*c.lendsToNext())
			}
		}
		own[c] = max(own[c], lead)
	}
	return h.ranked(MaxResults, func(c *candidate) float64 { return h.weightOf(c) * (own[c] + borrowed[c]) })
}

// fuse adds up reciprocal ranks. The small constant lets one list's best hits
// beat what all lists rank poorly.
func fuse(lists [][]scored) (all []scored) {
	const damping = 5
	scores := map[int64]float64{}
	for _, list := range lists {
		for rank, hit := range list {
			scores[hit.doc] += 1 / float64(damping+rank)
		}
	}
	for doc, score := range scores {
		all = append(all, scored{doc, score})
	}
	return best(all, MaxResults)
}
