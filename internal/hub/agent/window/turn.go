package window

import (
	"slices"
	"strings"

	"earshot/internal/record"
)

// Underway is the part of a turn that a spill must not lose.
type Underway struct {
	// Asked is what the agent has read and is still answering.
	Asked []Item
	Style Style
	// Steps are those whose results it is working from, oldest first.
	Steps []Step
}

// Reopening is an [Opening] in the middle of a turn, beside an input of so many tokens. Space goes first
// to the sections that are needed, then to the turn, and what is left to other sections and earlier steps.
func Reopening(sections []Section, earlier []Step, turn Underway, room Room, input int) string {
	usual, left := room.Opening(), room.Reopening(input)
	sections = filled(sections)
	parts := make([]string, len(sections))
	forOthers := usual / 2
	for i, share := range shares(sections, usual/2) {
		if sections[i].Needed {
			parts[i] = sections[i].render(share)
			left, forOthers = left-Tokens(parts[i])-2, forOthers-share
		}
	}
	carried := turn.render(left, room.Batch())
	left -= Tokens(carried) + 2

	others := slices.DeleteFunc(slices.Clone(sections), func(s Section) bool { return s.Needed })
	given := shares(others, max(min(forOthers, left), 0))
	for i, s := range sections {
		if !s.Needed {
			parts[i], given = s.render(given[0]), given[1:]
			left -= Tokens(parts[i]) + 2
		}
	}
	used := room.Reopening(input) - left
	if left = min(left, max(usual-used, usual/4)); len(earlier) > 0 && left > preview {
		parts = append(parts, recap(earlier, left))
	}
	return strings.Join(slices.DeleteFunc(append(parts, carried), func(part string) bool { return part == "" }), "\n\n")
}

// How many tokens are shown of what a step was told, said or called with: when there is room, and when the results need it.
const ampleDetail, scantDetail = 240, 40

// render gives up details before it cuts a result.
func (u Underway) render(tokens, forAsked int) string {
	forAsked = min(forAsked, tokens/2)
	if text := u.question(forAsked) + u.results(ampleDetail, 1<<30); Tokens(text) <= tokens {
		return strings.TrimSpace(text)
	}
	u.Asked = slices.Clone(u.Asked)
	for i := range u.Asked {
		u.Asked[i].Before = nil
	}
	question := u.question(forAsked)
	return strings.TrimSpace(question + u.results(scantDetail, tokens-Tokens(question)))
}

func (u Underway) question(tokens int) string {
	text, taken := list("# What you are answering\n\n", u.Asked, u.Style, tokens)
	if taken == 0 {
		return ""
	}
	return text + "\n\n"
}

// results has as many as fit whole, newest first, then part of one more, and the IDs of the rest.
func (u Underway) results(detail, tokens int) string {
	const heading = "# What your calls have answered so far"
	tokens -= Tokens(heading)
	var all []Call
	for _, step := range u.Steps {
		if !step.Forgotten {
			all = append(all, step.Calls...)
		}
	}
	if len(all) == 0 {
		return ""
	}
	text, unshown, forIDs := "", len(all), tokens/4
	for _, step := range slices.Backward(u.Steps) {
		if step.Forgotten {
			continue
		}
		lead, calls := "\n\n"+step.lead(detail), ""
		for _, call := range slices.Backward(step.Calls) {
			label := "\n" + call.request(detail) + "\n" + call.ID + " answered: "
			room := tokens - Tokens(lead+calls+label) - Tokens(leftOut(all[:unshown-1], forIDs)) - 2
			if Tokens(call.Result) > room && room < preview {
				if calls != "" {
					text = lead + calls + text
				}
				return heading + leftOut(all[:unshown], forIDs) + text
			}
			calls, unshown = label+Excerpt(call.Result, call.ID, room)+calls, unshown-1
		}
		text, tokens = lead+calls+text, tokens-Tokens(lead+calls)
	}
	return heading + text
}

// lead names a step. Forgetting finds the copies of a step by that ID.
func (s Step) lead(detail int) string {
	if detail == scantDetail {
		return s.ID
	}
	return strings.Join(s.exchange(detail, detail), "\n")
}

// leftOut names the newest of some calls within so many tokens.
func leftOut(calls []Call, tokens int) string {
	if len(calls) == 0 {
		return ""
	}
	const more = " and others, which recalling a step leads to"
	text := "\n\nLeft out for lack of room, latest first; recall shows each:"
	for _, call := range slices.Backward(calls) {
		name := " " + call.ID + " (" + record.Line(call.Request.Name, 24) + ")"
		if Tokens(text+name+more) > tokens {
			return text + more
		}
		text += name
	}
	return text
}
