package record

// IsRequest reports whether a Trigger of this kind, if it wakes an agent, is a person asking for
// something: in words, or by a label, an assignment or a request for a review.
func (k Kind) IsRequest() bool {
	switch k {
	case KindMessage, "issue_labeled", "issue_assigned", "pr_labeled", "pr_assigned", "mr_labeled", "mr_assigned":
		return true
	}
	return k.IsReviewRequest()
}

// IsReviewRequest reports whether it is that last sort, which asks for no change.
func (k Kind) IsReviewRequest() bool { return k == "pr_review_requested" || k == "mr_review_requested" }
