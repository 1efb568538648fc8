package window

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

// A request holds no more than this, which is within what the large providers, and a runner's link, take.
const (
	maxPictures     = 40
	maxPictureBytes = 5_000_000
)

// A Picture is one that a step's user turn shows.
type Picture struct {
	model.Picture
	// Call is the ID of the call whose result it is in, if there is one.
	Call string `json:"call,omitempty"`
}

// An Offer is a picture that a step should show. Each of its levels is all of
// it, in one part or several, and has less detail than the level before.
type Offer struct {
	ID     string
	Levels [][]Picture
}

// pictureTokens is Anthropic's count, which is among the highest.
func pictureTokens(p model.Picture) int { return p.Width*p.Height/750 + Tokens(p.Label) + framing }

// Fit chooses what to show within so many tokens, and returns the IDs that are left out.
// All are shown small before any is shown larger.
func Fit(offers []Offer, tokens int) (shown []Picture, leftOut []string) {
	chosen := make([][]Picture, len(offers))
	try := func(i int, level []Picture) bool {
		before := chosen[i]
		chosen[i] = level
		all, cost := slices.Concat(chosen...), 0
		for _, p := range all {
			cost += pictureTokens(p.Picture)
		}
		if cost > tokens || !withinLimits(all) {
			chosen[i] = before
			return false
		}
		return true
	}
	for i, offer := range offers {
		if !try(i, offer.Levels[len(offer.Levels)-1]) {
			leftOut = append(leftOut, offer.ID)
		}
	}
	for i, offer := range offers {
		if chosen[i] == nil {
			continue
		}
		if best := slices.IndexFunc(offer.Levels, func(level []Picture) bool { return try(i, level) }); best > 0 {
			// It has one part, and the few tokens of this remark are within the margin of the budget.
			chosen[i] = slices.Clone(chosen[i])
			chosen[i][0].Label += ", for lack of room"
		}
	}
	return slices.Concat(chosen...), leftOut
}

func withinLimits(pictures []Picture) bool {
	size := 0
	for _, p := range pictures {
		size += p.Size
	}
	return len(pictures) <= maxPictures && size <= maxPictureBytes
}

// Pictures returns those that the conversation has shown.
func (c Conversation) Pictures() (all []Picture) {
	for _, step := range c.Steps {
		all = append(all, step.Pictures...)
	}
	return all
}

// Takes reports whether the conversation can go on with a step's pictures, and with a model that may be blind.
func (c Conversation) Takes(next Step, blind bool) bool {
	all := append(c.Pictures(), next.Pictures...)
	return len(all) == 0 || !blind && withinLimits(all)
}

// place puts each of a step's pictures in the result of its call, one of those
// given, and returns the rest. After a spill there are no results.
func (s Step) place(calls []Call, results []model.ToolResult) (rest []model.Picture) {
	for _, p := range s.Pictures {
		if i := slices.IndexFunc(calls, func(call Call) bool { return call.ID == p.Call }); i >= 0 {
			results[i].Pictures = append(results[i].Pictures, p.Picture)
		} else {
			rest = append(rest, p.Picture)
		}
	}
	return rest
}

// Why a model is not shown a picture, and its next move.
const (
	NoRoom   = "there is no room in this step. Recall one at a time to see it."
	NoVision = "your model takes no pictures. Do not guess what they show; say that you cannot see them where it matters."
	Refused  = "your model's provider refused the request that had them. Do not guess what they show; recalling one tries it alone."
)

// Unseen adds to the step's input that pictures are not shown, and why.
func (s *Step) Unseen(ids []string, why string) {
	const named = 5
	if len(ids) == 0 {
		return
	}
	which := strings.Join(ids[:min(len(ids), named)], ", ")
	if len(ids) > named {
		which += fmt.Sprintf(" and %d more", len(ids)-named)
	}
	s.Input = strings.TrimSpace(s.Input + "\n\n[Earshot: you cannot see " + which + ": " + why + "]")
}

// PictureIDs returns the attachments that pictures are of, once each.
func PictureIDs(pictures []Picture) (ids []string) {
	for _, p := range pictures {
		ids = append(ids, p.ID)
	}
	return slices.Compact(ids)
}
