package record

// IsRequest reports whether a Trigger of this kind, if it wakes an agent, is a person asking for
// something: in words, or by a label, an assignment or a request for a review.
func (k Kind) IsRequest() bool {
	switch k {
	case KindMessage, "issue_labeled", "issue_assigned",
		"pr_labeled", "pr_assigned", "pr_review_requested", "mr_labeled", "mr_assigned", "mr_review_requested":
		return true
	}
	return false
}
