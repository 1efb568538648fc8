// Package record defines Earshot's IDs and the records that they name.
//
// It does no I/O and imports nothing else of Earshot, so the hub, the runner
// and API clients can all share it. The JSON names here are public.
package record

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Prefix opens an ID and says what kind of record it names.
type Prefix string

// The kinds of ID.
const (
	TriggerPrefix      Prefix = "trg_"
	ThreadPrefix       Prefix = "thr_"
	WorkerPrefix       Prefix = "wkr_"
	JobPrefix          Prefix = "job_"
	NotePrefix         Prefix = "nte_"
	StepPrefix         Prefix = "stp_"
	CallPrefix         Prefix = "cal_"
	AttachmentPrefix   Prefix = "att_"
	ApprovalPrefix     Prefix = "apr_"
	SchedulePrefix     Prefix = "sch_"
	WatchPrefix        Prefix = "wch_"
	OutboxPrefix       Prefix = "out_"
	ConversationPrefix Prefix = "cnv_"
)

// idLength gives 60 random bits: a mistyped ID finds nothing, and the chance
// that ten million records hold one collision is under 1 in 20,000.
const idLength = 12

// longestID bounds a name such as thr_pr_412.
const longestID = 64

// Require refuses a command an ID of another kind, of which the hub would say
// that nothing has it.
func (p Prefix) Require(command, id string) error {
	if p.Names(id) {
		return nil
	}
	return fmt.Errorf("%s takes an ID that starts with %s, which %q does not", command, p, Line(id, 60))
}

// New returns a random ID with this prefix.
func (p Prefix) New() string {
	return string(p) + strings.ToLower(rand.Text()[:idLength])
}

// Names reports whether id has this prefix.
func (p Prefix) Names(id string) bool {
	return strings.HasPrefix(id, string(p))
}

var idPattern = regexp.MustCompile(`\b(?:thr_[a-z0-9]+(?:_[a-z0-9]+)*|(?:trg|wkr|job|nte|stp|cal|att|wch)_[a-z2-7]{12})\b`)

// IDsIn returns the IDs of recallable records that text names, once each and
// in order of appearance.
func IDsIn(text string) []string {
	var ids []string
	for _, id := range idPattern.FindAllString(text, maxIDsInText) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

const maxIDsInText = 1000

func inID(r rune) bool { return r == '_' || 'a' <= r && r <= 'z' || '0' <= r && r <= '9' }

// opensID reports whether text starts with the ID of a recallable record.
func opensID(text string) bool {
	at := idPattern.FindStringIndex(Head(text, longestID))
	return at != nil && at[0] == 0 && at[1] < longestID
}
