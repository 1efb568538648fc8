package github

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/channel/forge"
)

// A webhook gives a change no ID, and its time can differ from that in the list of
// events. So changes that are alike are numbered, and each way of hearing them is
// counted off against the others. Two reports that race get the same number.

// The ways in which one change can be heard.
const (
	byOpening = "opening"
	byWebhook = "webhook"
	byListing = "listing"
)

// A report is one word of a change.
type report struct {
	Way string `json:"way"`
	ID  string `json:"id"`
	// Times are when it may have happened.
	Times []time.Time `json:"times"`
	// Number is that of its change, from 1.
	Number int `json:"number"`
}

const (
	// sameTime is how far two reports of one change may differ on its time.
	sameTime = time.Minute
	// maxReports is how many are kept of changes that are alike.
	maxReports = 30
)

func (r report) near(other report) bool {
	return slices.ContainsFunc(r.Times, func(at time.Time) bool {
		return slices.ContainsFunc(other.Times, func(then time.Time) bool { return at.Sub(then).Abs() <= sameTime })
	})
}

// keyOf returns the key of the change that a report is about, and whether that is the first of its like.
func (in *arrival) keyOf(number int, change forge.Change, r report) (key string, first bool) {
	alike := fmt.Sprintf("%d/%s/%.12x", number, change.Action, sha256.Sum256([]byte(strings.ToLower(change.By+" "+change.Name))))
	var reports []report
	in.memory.Load("changes", alike, &reports)
	if i := slices.IndexFunc(reports, func(old report) bool { return old.Way == r.Way && old.ID == r.ID }); i >= 0 {
		r = reports[i]
	} else {
		r.Number = numberFor(r, reports)
		in.memory.Save("changes", alike, append(reports[max(len(reports)-maxReports+1, 0):], r))
	}
	return in.memory.Key("#%s/%d", alike, r.Number), r.Number == 1
}

// numberFor returns the earliest change of about that time which has yet to be heard in this way, or else a new one.
func numberFor(r report, earlier []report) int {
	last := 0
	for _, other := range earlier {
		heard := slices.ContainsFunc(earlier, func(old report) bool { return old.Number == other.Number && old.Way == r.Way })
		if !heard && r.near(other) {
			return other.Number
		}
		last = max(last, other.Number)
	}
	return last + 1
}
