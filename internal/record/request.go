package record

import "slices"

// Requests are the kinds of Trigger in which a person asks for something: in words, or by a
// label, an assignment or a request for a review. Those that ask for nothing wake nobody.
var Requests = []Kind{
	KindMessage, "issue_labeled", "issue_assigned",
	"pr_labeled", "pr_assigned", "pr_review_requested", "mr_labeled", "mr_assigned", "mr_review_requested",
}

// IsRequest reports whether k is one of the [Requests].
func (k Kind) IsRequest() bool { return slices.Contains(Requests, k) }
