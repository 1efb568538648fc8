package search

import (
	"cmp"
	"slices"
	"time"

	"earshot/internal/hub/store"
)

const (
	// reach is how many messages on each side of a good match are looked at.
	reach = 3
	// nearby is how many Triggers apart two messages are still about the same thing.
	nearby = 10
	// titleReach is how many messages from each end of a Thread its title brings in.
	titleReach = 10
	// lull is the silence after which a general conversation starts anew.
	lull = 6 * time.Hour
)

// A topic is what a search knows of a Thread.
type topic struct {
	general bool
	title   clauseSet
}

func (c *candidate) converses() bool { return c.voice != machine && c.seq > 0 }

// overhear gives each message the clauses of those near it, as far as they are candidates.
func (h *hunt) overhear() {
	talk := h.newestFirst((*candidate).converses)
	slices.SortFunc(talk, func(x, y *candidate) int {
		return cmp.Or(cmp.Compare(x.threadID, y.threadID), cmp.Compare(x.seq, y.seq))
	})
	for i, c := range talk {
		for _, later := range talk[i+1:] {
			if later.threadID != c.threadID || later.seq-c.seq > nearby || h.lulled(c, later) {
				break
			}
			c.nearby, later.nearby = c.nearby|later.has, later.nearby|c.has
		}
	}
}

func (h *hunt) lulled(earlier, later *candidate) bool {
	t := h.topics[earlier.threadID]
	return t != nil && t.general && later.created-earlier.created > lull.Milliseconds()
}

const talkIn = `SELECT ` + candidateColumns + ` FROM search_docs d
	WHERE d.voice > 0 AND d.seq > 0 AND d.thread_id = $1 AND d.private_to IN ('', $2)`

func (h *hunt) talkBefore(threadID string, seq int64, limit int) []*candidate {
	found := h.load(talkIn+` AND d.seq < $3 ORDER BY d.seq DESC LIMIT $4`, threadID, h.viewer, seq, limit)
	slices.Reverse(found)
	return found
}

func (h *hunt) talkAfter(threadID string, seq int64, limit int) []*candidate {
	return h.load(talkIn+` AND d.seq > $3 ORDER BY d.seq LIMIT $4`, threadID, h.viewer, seq, limit)
}

// surround makes candidates of the messages around a match, and of those under a title that matches.
func (h *hunt) surround(c *candidate) {
	if c.seq == 0 {
		return
	}
	if h.topics[c.threadID] == nil {
		h.loadTopic(c.threadID)
	}
	if c.converses() {
		h.chain(slices.Concat(h.talkBefore(c.threadID, c.seq, reach), []*candidate{c}, h.talkAfter(c.threadID, c.seq, reach)))
	}
}

func (h *hunt) loadTopic(id string) {
	thread, err := store.Thread(h.r, id)
	t := &topic{general: thread.General}
	if h.topics[id], h.err = t, cmp.Or(h.err, err); thread.General {
		return
	}
	if t.title = h.matcher(languagesOf(thread.Title, colleague))(thread.Title); t.title != 0 {
		h.chain(h.talkAfter(id, 0, titleReach))
		h.chain(h.talkBefore(id, thread.Triggers+1, titleReach))
	}
}

func (h *hunt) chain(run []*candidate) {
	for i := 1; i < len(run); i++ {
		if !h.lulled(run[i-1], run[i]) {
			run[i-1].after, run[i].before = run[i], run[i-1]
		}
	}
}

// People leave out what has just been said, and most of all in an answer.
const answerShare, nextShare = 0.8, 0.5

func (c *candidate) lendsToNext() float64 {
	if c.asks {
		return answerShare
	}
	return nextShare
}

// sources is the clauses around a message.
type sources struct{ question, title, before, twoBefore, after, twoAfter, nearby clauseSet }

// weightOf is how much a clause counts for a message that does not hold it.
func (s sources) weightOf(clause int) float64 {
	switch {
	case s.question.has(clause):
		return answerShare
	case s.title.has(clause):
		return 0.7
	case s.before.has(clause):
		return nextShare
	case s.twoBefore.has(clause):
		return 0.35
	case s.after.has(clause):
		return 0.3
	case s.twoAfter.has(clause):
		return 0.2
	case s.nearby.has(clause):
		return 0.15
	}
	return 0
}

func (h *hunt) sourcesOf(c *candidate) sources {
	s := sources{nearby: c.nearby}
	if t := h.topics[c.threadID]; t != nil && c.seq > 0 {
		s.title = t.title
	}
	if b := c.before; b != nil {
		if s.before = b.has; b.asks {
			s.question = b.has
		}
		if b.before != nil {
			s.twoBefore = b.before.has
		}
	}
	if a := c.after; a != nil {
		if s.after = a.has; a.after != nil {
			s.twoAfter = a.after.has
		}
	}
	return s
}
