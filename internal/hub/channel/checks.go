package channel

// A CheckState is how a check stands.
type CheckState string

// The states of a check.
const (
	CheckPassed    CheckState = "passed"
	CheckFailed    CheckState = "failed"
	CheckRunning   CheckState = "running"
	CheckCancelled CheckState = "cancelled"
	CheckSkipped   CheckState = "skipped"
	// CheckHeld is that of one that a person has yet to allow.
	CheckHeld CheckState = "awaits approval"
	// CheckUnread is that of one entry that stands for all that could not be read.
	// Its Name says which those are and what to change, in Earshot's own sentences.
	CheckUnread CheckState = "unread"
)

// A Check is one CI job, or another service's verdict on a commit.
type Check struct {
	Name, URL string
	State     CheckState
	// MayFail says that its failure holds nothing up.
	MayFail bool
	// Run is what [Rerunner.Rerun] takes. It is shared by the checks that run again
	// together, and empty for one that cannot be run again from here.
	Run string
	// Attempt is any text that changes when the check is run again.
	Attempt string
}

// Clear reports whether a check leaves nothing to wait for or to mend.
func (c Check) Clear() bool {
	return c.State == CheckPassed || c.State == CheckSkipped || c.State == CheckFailed && c.MayFail
}

// Passed reports whether there are checks, and all that could be read are clear. They
// are all the checks only if unread, the Name of a [CheckUnread], is empty.
func Passed(checks []Check) (passed bool, unread string) {
	for _, check := range checks {
		switch {
		case check.State == CheckUnread:
			unread = check.Name
		case !check.Clear():
			return false, ""
		default:
			passed = true
		}
	}
	if !passed {
		return false, ""
	}
	return true, unread
}
